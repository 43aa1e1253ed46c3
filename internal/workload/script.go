package workload

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
)

// A script is what one row asks: the requests of a conversation, most often just one.
// That of a row which cannot be used has no turns.
type script struct {
	Turns    []turn
	ShareGPT bool
	// Blank says that the row has no turns because its prompt is empty.
	Blank bool `json:",omitempty"`
	// Model and Fields are the row's own, and hold for every turn.
	Model    string
	Fields   api.Fields
	Question record.Question
	// Documents are the texts to rank, for a row that is a query, or those to embed after the first.
	Documents      []string
	DocumentTokens int
	// Unused names what the row holds and its requests do not.
	Unused []string
	// DefaultLength says that the row holds a whole request, which is to get a limit that it did not have.
	DefaultLength bool
	// FilledLimit says that it holds one with a generous limit, which the server will be made to reach.
	FilledLimit bool
	LacksText   bool
}

// generousLimit is the least limit, in tokens, that most replies are taken to stay well under.
const generousLimit = 1000

type turn struct {
	Messages []api.Message // those that it adds to the conversation
	Reply    string        // the reply that the row gives, if any
	Output   int           // the tokens to ask for
	Tokens   int           // in Messages, and for the first turn in the tools too
	Pause    time.Duration `json:",omitempty"` // from the reply before
}

// countedText returns the text whose tokens are a turn's.
func (s script) countedText(turn int) string {
	var texts []string
	if tools := s.Fields["tools"]; turn == 0 && tools != nil {
		texts = append(texts, string(tools))
	}
	for _, m := range s.Turns[turn].Messages {
		texts = append(texts, promptText(m))
	}
	return strings.Join(texts, "\n\n")
}

// userTurn returns the turns of a script that is one message of the user's.
func userTurn(text, reply string) []turn {
	return []turn{{Messages: userSays(text).Messages, Reply: reply}}
}

// script reads the row. One that is blank, or has too few turns, gives a script with none.
func (r *row) script() (script, error) {
	s, err := r.promptScript()
	switch {
	case err != nil:
		return script{}, err
	case s.Turns == nil:
		return script{Blank: len(decoded(r.prompt).Array()) == 0}, nil
	case isBlank(s.Turns[0].Messages):
		return script{Blank: true}, nil
	}
	first := &s.Turns[0]
	if !instructs(first.Messages[0]) {
		first.Messages = append(r.system(), first.Messages...)
	}
	if err := r.readOutputs(s.Turns); err != nil {
		return script{}, err
	}
	s.Model = r.request.text("model")
	s.Fields = r.fields()
	s.Question, err = r.question(s)
	if err != nil {
		return script{}, err
	}
	if err := r.readDocuments(&s); err != nil {
		return script{}, err
	}
	r.checkEndpoint()
	s.Unused = r.unused()
	s.DefaultLength = (r.logged || r.recorded) && r.spec.Generates && r.spec.OutputTokens.IsZero() &&
		first.Output == 0 && first.Reply == "" && !r.spec.Graded()
	forced := r.spec.ForcesLength() && !s.Fields.Constrained() && s.Fields["ignore_eos"] == nil
	s.FilledLimit = (r.logged || r.recorded) && r.onlyLimit && first.Output >= generousLimit &&
		r.spec.OutputTokens.IsZero() && forced
	s.LacksText = r.lacksText()
	return s, nil
}

func instructs(m api.Message) bool { return m.Role == "system" || m.Role == "developer" }

func isBlank(messages []api.Message) bool {
	return !slices.ContainsFunc(messages, func(m api.Message) bool {
		return m.Raw != nil || len(m.Parts) > 1 || strings.TrimSpace(m.Text()) != ""
	})
}

// readOutputs gives each turn the length to ask for, or a reply that has that length, where the row has either.
func (r *row) readOutputs(turns []turn) error {
	if r.spec.OutputColumn != "" {
		for i := range turns {
			turns[i].Reply = r.all.find(r.spec.OutputColumn).String()
			turns[i].Output = 0
		}
		return nil
	}
	length, err := r.outputLength()
	for i := range turns {
		turns[i].Output = cmp.Or(turns[i].Output, length)
	}
	return err
}

func (r *row) promptScript() (script, error) {
	prompt := r.prompt
	if r.spec.Prompt == "" {
		var err error
		prompt, err = promptValue(r.shape.prompt, prompt)
		if err != nil {
			return script{}, err
		}
	}
	switch {
	case r.listsTextsToEmbed(prompt):
		return r.textsToEmbed(prompt)
	case prompt.IsArray() && r.shape.prompt == "turns" && !prompt.Get("0.content").Exists():
		return r.listedTurns(prompt)
	case prompt.IsArray():
		return r.conversation(prompt)
	case prompt.IsObject():
		return script{}, errors.New("the prompt is neither text nor a list of messages")
	case r.spec.Turns.Max > 1:
		return script{}, errors.New("--turns needs a list of messages in each row")
	}
	text := r.shape.compose(r.request, prompt.String())
	return script{Turns: userTurn(text, r.request.text(r.shape.replies...))}, nil
}

// listedTurns makes a script from a list of the user's turns: texts as in MT-Bench, or objects as in AIPerf.
func (r *row) listedTurns(list gjson.Result) (script, error) {
	values := list.Array()
	wanted := r.spec.Turns.Max
	if r.spec.playsListedTurns() {
		wanted = len(values)
	}
	if len(values) < wanted {
		return script{}, nil
	}
	if len(values) > wanted {
		r.drop("the later turns, which --turns all sends")
	}
	var s script
	for i, value := range values[:wanted] {
		t, err := r.listedTurn(value)
		if err != nil {
			return script{}, fmt.Errorf("turn %d: %w", i+1, err)
		}
		s.Turns = append(s.Turns, t)
	}
	return s, nil
}

// playsListedTurns reports whether a row that lists its turns is sent whole, as it is unless the plan says otherwise.
func (s *Spec) playsListedTurns() bool {
	return s.Turns.Word == plan.AllTurns || s.Turns == plan.FixedTurns(1) && s.Generates && s.Images == ""
}

func (r *row) listedTurn(value gjson.Result) (turn, error) {
	if !value.IsObject() {
		return userTurn(value.String(), "")[0], nil
	}
	c := columnsOf(value.Raw)
	if c.peek("forks").Get("0").Exists() || c.peek("spawns").Get("0").Exists() {
		return turn{}, errors.New("forks and spawns are not read; sub-agents are, from a WEKA trace")
	}
	var t turn
	var textErr, lengthErr, pauseErr error
	t.Messages, textErr = r.turnMessages(c)
	t.Output, lengthErr = lengthIn(c, slices.Concat(lengthColumns, limitColumns))
	t.Pause, pauseErr = c.traceValue("delay").duration(time.Millisecond)
	for _, name := range c.unread() {
		r.drop("turns." + name)
	}
	return t, cmp.Or(textErr, lengthErr, pauseErr)
}

func (r *row) turnMessages(c columns) ([]api.Message, error) {
	if list := c.peek("messages"); list.Get("0").IsObject() {
		messages, err := r.messages(c.find("messages"))
		if messages != nil || err != nil {
			return messages, err
		}
	}
	text, err := c.need("text")
	return userSays(text.String()).Messages, err
}

// conversation makes a script from a list of messages.
func (r *row) conversation(list gjson.Result) (script, error) {
	messages, err := r.messages(list)
	if err != nil {
		return script{}, err
	}
	s := script{ShareGPT: list.Get("0.from").Exists()}
	last := len(messages) - 1
	opening := slices.IndexFunc(messages, func(m api.Message) bool { return !instructs(m) })
	if r.spec.Turns.Several() && opening >= 0 && messages[opening].Role == "assistant" {
		r.drop("the assistant's messages before the user's first")
	}
	if r.spec.Turns.Several() {
		r.dropMarksOfReplies(messages)
	}
	switch {
	case r.spec.Turns.Word == plan.AllTurns:
		s.Turns = turnsOf(messages)
	case r.spec.Turns.Max > 1:
		if turns := turnsOf(messages); len(turns) >= r.spec.Turns.Max {
			s.Turns = turns[:r.spec.Turns.Max]
		}
	case s.ShareGPT:
		s.Turns = shareGPTTurn(messages)
	case len(messages) == 0:
	case last > 0 && messages[last].Role == "assistant" && !r.logged && !r.recorded:
		s.Turns = []turn{{Messages: messages[:last], Reply: promptText(messages[last])}}
	default:
		s.Turns = []turn{{Messages: messages}}
	}
	return s, nil
}

// shareGPTTurn takes the two messages after any system prompt as the prompt and the reply, whatever their roles,
// as other tools do. It returns nil for a row with no reply.
func shareGPTTurn(messages []api.Message) []turn {
	prompt := slices.IndexFunc(messages, func(m api.Message) bool { return !instructs(m) })
	if prompt < 0 || prompt+1 == len(messages) {
		return nil
	}
	sent := slices.Concat(messages[:prompt], userSays(messages[prompt].Text()).Messages)
	return []turn{{Messages: sent, Reply: messages[prompt+1].Text()}}
}

// turnsOf returns a conversation's turns, without the replies that the server is to give.
// A turn is a message of the user's, or the results of tools and any such message after them.
func turnsOf(messages []api.Message) []turn {
	var turns []turn
	var preamble []api.Message // such as a system prompt, which goes with the next turn
	for i, m := range messages {
		last := len(turns) - 1
		switch {
		case m.Role == "assistant" && last >= 0:
			turns[last].Reply += promptText(m)
		case m.Role == "assistant":
		case last >= 0 && messages[i-1].Role == "tool":
			turns[last].Messages = append(turns[last].Messages, m)
		case m.Role == "user" || m.Role == "tool" && last >= 0:
			turns = append(turns, turn{Messages: append(preamble, m)})
			preamble = nil
		default:
			preamble = append(preamble, m)
		}
	}
	return turns
}
