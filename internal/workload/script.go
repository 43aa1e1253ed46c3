package workload

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/api"
)

// A script is what one row asks: the requests of a conversation, most often just one.
// That of a row which cannot be used has no turns.
type script struct {
	Turns    []turn
	ShareGPT bool
}

type turn struct {
	Messages []api.Message // those that it adds to the conversation
	Reply    string        // the reply that the row gives, if any
	Output   int           // the tokens to ask for
	Tokens   int           // in Messages
}

// userTurn returns the turns of a script that is one message of the user's.
func userTurn(text, reply string) []turn {
	return []turn{{Messages: userSays(text).Messages, Reply: reply}}
}

// script reads a row. One that is blank, or has too few turns, gives a script with none.
func (c columns) script(spec *Spec, prompt gjson.Result) (script, error) {
	s, err := promptScript(prompt, spec.Turns)
	if err != nil || s.Turns == nil {
		return s, err
	}
	first := s.Turns[0].Messages
	noText := strings.TrimSpace(api.Request{Messages: first}.Text()) == ""
	if noText && first[0].Raw == nil {
		return script{}, nil
	}
	if spec.OutputColumn != "" {
		for i := range s.Turns {
			s.Turns[i].Reply = c.find(spec.OutputColumn).String()
		}
		return s, nil
	}
	length, err := c.outputLength(spec)
	if err != nil {
		return script{}, err
	}
	for i := range s.Turns {
		s.Turns[i].Output = length
	}
	return s, nil
}

// outputLength returns the length that the row asks for, or 0.
func (c columns) outputLength(spec *Spec) (int, error) {
	given := c.find(lengthColumns...)
	if spec.LengthColumn != "" {
		given = c.find(spec.LengthColumn)
	}
	text := strings.TrimSpace(given.String())
	if text == "" {
		return 0, nil
	}
	length, err := strconv.Atoi(strings.TrimSuffix(text, ".0"))
	if err != nil || length < 1 || length > 1e7 {
		return 0, fmt.Errorf("the output length %.40q is not a whole number from 1 to 10000000", text)
	}
	return length, nil
}

func promptScript(prompt gjson.Result, turns int) (script, error) {
	switch {
	case prompt.IsArray():
		return conversation(prompt, turns)
	case prompt.IsObject():
		return script{}, errors.New("the prompt is neither text nor a list of messages")
	case turns > 1:
		return script{}, errors.New("--turns needs a list of messages in each row")
	}
	return script{Turns: userTurn(prompt.String(), "")}, nil
}

// conversation makes a script of that many turns from a list of messages.
func conversation(list gjson.Result, turns int) (script, error) {
	var s script
	var messages []api.Message
	for _, value := range list.ForEach {
		m, err := message(value)
		if err != nil {
			return script{}, err
		}
		messages = append(messages, m)
		if len(messages) == 1 {
			s.ShareGPT = value.Get("from").Exists()
		}
		if s.ShareGPT && turns == 1 && len(messages) == 2 {
			// Other tools take the first two as the prompt and the reply, whatever their roles.
			s.Turns = userTurn(messages[0].Text(), m.Text())
			return s, nil
		}
	}
	last := len(messages) - 1
	switch {
	case turns > 1:
		s.Turns = firstTurns(messages, turns)
	case len(messages) == 0 || s.ShareGPT:
		// There is no prompt, or none of the reply that a ShareGPT row must have.
	case last > 0 && messages[last].Role == "assistant":
		s.Turns = []turn{{Messages: messages[:last], Reply: messages[last].Text()}}
	default:
		s.Turns = []turn{{Messages: messages}}
	}
	return s, nil
}

// firstTurns returns a conversation's first turns, without the replies that the server is to give.
// It returns nil if there are too few.
func firstTurns(messages []api.Message, count int) []turn {
	var turns []turn
	var preamble []api.Message // such as a system prompt, which goes with the first turn
	for _, m := range messages {
		switch {
		case m.Role == "user":
			turns = append(turns, turn{Messages: append(preamble, m)})
			preamble = nil
		case m.Role == "assistant" && turns != nil:
			turns[len(turns)-1].Reply += m.Text()
		case turns == nil && m.Role != "assistant":
			preamble = append(preamble, m)
		}
	}
	if len(turns) < count {
		return nil
	}
	return turns[:count]
}

var shareGPTRoles = map[string]string{
	"human":   "user",
	"gpt":     "assistant",
	"chatgpt": "assistant",
	"bing":    "assistant",
	"bard":    "assistant",
}

// message reads a message in ShareGPT's form or in OpenAI's.
func message(value gjson.Result) (api.Message, error) {
	c := columnsOf(value.Raw)
	from := c.find("from")
	if from.Exists() {
		return api.TextMessage(cmp.Or(shareGPTRoles[from.Str], from.Str), c.find("value").Str), nil
	}
	content := c.find("content")
	m := api.TextMessage(strings.ToLower(c.find("role").Str), content.Str)
	if m.Role == "" {
		return m, errors.New(`a message has no role: it should be like {"role": "user", "content": "…"}`)
	}
	if content.Type == gjson.String && len(c.names) == 2 {
		return m, nil
	}
	// A message with more than a role and a text is sent as it is. Its text is gathered for counting tokens.
	for _, part := range content.Get("#.text").Array() {
		m.Parts[0].Text += part.Str
	}
	err := json.Unmarshal([]byte(value.Raw), &m.Raw)
	return m, err
}
