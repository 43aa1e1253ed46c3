package workload

import (
	"fmt"

	"github.com/inferbench/inferbench/internal/dataset"
)

// A chat is a row of a Bailian trace. It may stand before its parent, so sessions are put together at the end.
type chat struct {
	id, parent string // The parent is empty for a session's first request.
	request    recorded
	row        dataset.Row
}

func (r *traceReader) readBailian(c columns) error {
	id := c.traceValue("chat_id")
	if !id.given() {
		return id.mustBe("the request's id")
	}
	found := chat{id: id.name(), parent: c.traceValue("parent_chat_id").name()}
	found.row = dataset.Row{Path: r.row.Path, Line: r.row.Line}
	if found.parent == "-1" {
		found.parent = ""
	}
	at, err := r.time(c, true)
	if err != nil {
		return err
	}
	c.find("turn") // The parents say the same.
	found.request, _, err = r.lengths(c)
	found.request.at = at
	r.chats = append(r.chats, found)
	return err
}

// linkChats makes a session of each root and all that descends from it.
func (r *traceReader) linkChats() error {
	children, err := childrenOf(r.chats)
	if err != nil {
		return err
	}
	linked := make([]bool, len(r.chats))
	for _, root := range children[""] {
		r.sessions = append(r.sessions, recordedSession{start: r.chats[root].request.at})
		type member struct{ chat, parent int }
		members := []member{{chat: root}}
		for i := 0; i < len(members); i++ {
			c := r.chats[members[i].chat]
			linked[members[i].chat] = true
			place := node{after: []int{members[i].parent}, fromStart: true}
			if err := r.extend(len(r.sessions)-1, c.request, place); err != nil {
				return fmt.Errorf("%s: %w", c.row.Where(), err)
			}
			for _, child := range children[c.id] {
				members = append(members, member{chat: child, parent: i})
			}
		}
	}
	for i, c := range r.chats {
		if !linked[i] {
			return fmt.Errorf("%s: the parents of chat_id %.40s form a cycle, so its session has no first request",
				c.row.Where(), c.id)
		}
	}
	return nil
}

// childrenOf returns the places of the chats by their parent's id.
func childrenOf(chats []chat) (map[string][]int, error) {
	lines := map[string]int{}
	children := map[string][]int{}
	for i, c := range chats {
		if line, taken := lines[c.id]; taken {
			return nil, fmt.Errorf("%s: chat_id %.40s is also that of line %d", c.row.Where(), c.id, line)
		}
		lines[c.id] = c.row.Line
		children[c.parent] = append(children[c.parent], i)
	}
	for _, c := range chats {
		if _, found := lines[c.parent]; !found && c.parent != "" {
			return nil, fmt.Errorf("%s: parent_chat_id is %.40s, and no row has that chat_id\n"+
				"Set it to -1 if the session is to begin here", c.row.Where(), c.parent)
		}
	}
	return children, nil
}
