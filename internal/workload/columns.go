package workload

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/plan"
)

// A script is what one row asks: the requests of a conversation, most often just one.
type script struct {
	Turns    []turn
	ShareGPT bool
}

type turn struct {
	Messages []api.Message // those that it adds
	// The reply that the row gives, or its length.
	Reply  string
	Output int
	Tokens int
}

var (
	promptColumns = []string{"conversations", "messages", "prompt", "text", "question"}
	lengthColumns = []string{"output_tokens", "max_tokens", "max_completion_tokens"}
	joiners       = strings.NewReplacer(" ", "_", "-", "_")
	placeholder   = regexp.MustCompile(`\{\{|\}\}|\{[\pL_][\pL\pN_ .-]*\}`)
)

// columns are a row's values. Names match in any letter case.
type columns struct {
	names  []string
	values []gjson.Result
}

func columnsOf(row string) (c columns) {
	for name, value := range gjson.Parse(row).ForEach {
		c.names, c.values = append(c.names, name.Str), append(c.values, value)
	}
	return c
}

// find returns the first of those columns that has a value, else the first that exists.
func (c columns) find(names ...string) (found gjson.Result) {
	for _, name := range names {
		i := slices.Index(c.names, name)
		if i < 0 {
			i = slices.IndexFunc(c.names, func(has string) bool {
				return strings.EqualFold(joiners.Replace(strings.TrimSpace(has)), joiners.Replace(name))
			})
		}
		if i >= 0 {
			if found = c.values[i]; found.Type != gjson.Null {
				break
			}
		}
	}
	return found
}

func (c columns) need(name string) (gjson.Result, error) {
	if value := c.find(name); value.Exists() {
		return value, nil
	}
	return gjson.Result{}, fmt.Errorf("no column %q; there are: %.500s", name, strings.Join(c.names, ", "))
}

// match reports whether the row has those values, in the columns that it has.
func (c columns) match(wanted plan.Object) bool {
	for name, want := range wanted {
		if value := c.find(name); value.Exists() && value.String() != plan.Format(want) {
			return false
		}
	}
	return true
}

// prompt returns the value that the request is made from, and checks that the other columns are there.
func (c columns) prompt(spec *Spec) (value gjson.Result, err error) {
	if name := spec.OutputColumn + spec.LengthColumn; name != "" {
		if _, err := c.need(name); err != nil {
			return value, err
		}
	}
	switch {
	case spec.Prompt != "":
		return c.fill(spec.Prompt)
	case spec.PromptColumn != "":
		return c.need(spec.PromptColumn)
	}
	if value = c.find(promptColumns...); !value.Exists() {
		err = fmt.Errorf("no column %s; there are: %.500s\nName one with --prompt-column, or fill them into --prompt",
			strings.Join(promptColumns, " or "), strings.Join(c.names, ", "))
	}
	return value, err
}

func (c columns) fill(template string) (value gjson.Result, err error) {
	var filled bool
	text := placeholder.ReplaceAllStringFunc(template, func(match string) string {
		if len(match) == 2 {
			return match[:1]
		}
		value, missing := c.need(match[1 : len(match)-1])
		err, filled = cmp.Or(err, missing), true
		return value.String()
	})
	if !filled {
		err = fmt.Errorf("--prompt has no {column} to fill; there are: %.500s", strings.Join(c.names, ", "))
	}
	return gjson.Result{Type: gjson.String, Str: text}, err
}

// script reads a row. One with too few turns has none.
func (c columns) script(spec *Spec, prompt gjson.Result) (s script, err error) {
	switch {
	case prompt.IsArray():
		s, err = conversation(prompt, spec.Turns)
	case prompt.IsObject():
		err = errors.New("the prompt is neither text nor a list of messages")
	case spec.Turns > 1:
		err = errors.New("--turns needs a list of messages in each row")
	default:
		s.Turns = []turn{{Messages: userSays(prompt.String()).Messages}}
	}
	if err != nil || s.Turns == nil {
		return s, err
	}
	if strings.TrimSpace(api.Request{Messages: s.Turns[0].Messages}.Text()) == "" && s.Turns[0].Messages[0].Raw == nil {
		return script{}, nil
	}
	given := c.find(lengthColumns...)
	if spec.LengthColumn != "" {
		given = c.find(spec.LengthColumn)
	}
	text := strings.TrimSpace(given.String())
	length, _ := strconv.Atoi(strings.TrimSuffix(text, ".0"))
	for i := range s.Turns {
		switch t := &s.Turns[i]; {
		case spec.OutputColumn != "":
			t.Reply = c.find(spec.OutputColumn).String()
		case text != "" && (length < 1 || length > 1e7):
			return s, fmt.Errorf("the output length %.40q is not a whole number from 1 to 10000000", text)
		default:
			t.Output = length
		}
	}
	return s, nil
}

var shareGPTRoles = map[string]string{"human": "user", "gpt": "assistant", "chatgpt": "assistant", "bing": "assistant", "bard": "assistant"}

func conversation(list gjson.Result, turns int) (s script, err error) {
	var messages []api.Message
	for _, value := range list.ForEach {
		m, err := message(value)
		if err != nil {
			return s, err
		}
		if messages = append(messages, m); len(messages) == 1 {
			s.ShareGPT = value.Get("from").Exists()
		}
		if s.ShareGPT && turns == 1 && len(messages) == 2 { // whatever their roles, as other tools take them
			s.Turns = []turn{{Messages: userSays(messages[0].Text()).Messages, Reply: m.Text()}}
			return s, nil
		}
	}
	switch last := len(messages) - 1; {
	case turns > 1:
		s.Turns = userTurns(messages, turns)
	case last < 0 || s.ShareGPT:
	case last > 0 && messages[last].Role == "assistant":
		s.Turns = []turn{{Messages: messages[:last], Reply: messages[last].Text()}}
	default:
		s.Turns = []turn{{Messages: messages}}
	}
	return s, nil
}

// userTurns returns a conversation's first turns, without the replies that the server is to give.
func userTurns(messages []api.Message, count int) (turns []turn) {
	var pending []api.Message
	for _, m := range messages {
		switch {
		case m.Role == "user":
			turns, pending = append(turns, turn{Messages: append(pending, m)}), nil
		case m.Role == "assistant" && turns != nil:
			turns[len(turns)-1].Reply += m.Text()
		case turns == nil && m.Role != "assistant":
			pending = append(pending, m)
		}
	}
	if len(turns) < count {
		return nil
	}
	return turns[:count]
}

func message(value gjson.Result) (m api.Message, err error) {
	c := columnsOf(value.Raw)
	if from := c.find("from"); from.Exists() {
		return api.TextMessage(cmp.Or(shareGPTRoles[from.Str], from.Str), c.find("value").Str), nil
	}
	content := c.find("content")
	m = api.TextMessage(strings.ToLower(c.find("role").Str), content.Str)
	if m.Role == "" {
		return m, errors.New(`a message has no role: it should be like {"role": "user", "content": "…"}`)
	}
	if content.Type == gjson.String && len(c.names) == 2 {
		return m, nil
	}
	for _, part := range content.Get("#.text").Array() {
		m.Parts[0].Text += part.Str
	}
	err = json.Unmarshal([]byte(value.Raw), &m.Raw)
	return m, err
}
