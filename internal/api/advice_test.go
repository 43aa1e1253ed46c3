package api

import (
	"strings"
	"testing"
)

func TestChatFaultsSuggestCompletions(t *testing.T) {
	for _, c := range []struct {
		status  int
		message string
		also    string
	}{
		{400, "As of transformers v4.44, default chat template is no longer allowed, " +
			"so you must provide a chat template if the tokenizer does not define one.", "no chat template"},
		{500, "Cannot use chat template functions because tokenizer.chat_template is not set", "no chat template"},
		{422, "Template error: template not found", "no chat template"},
		{500, "Unexpected token 200002 while expecting start token 200006", "--ignore-eos=false"},
		{200, "Unexpected token 13 while expecting start token 200006", "--ignore-eos=false"},
		{400, "unexpected tokens remaining in message header", "--ignore-eos=false"},
	} {
		advice := Advice(c.status, c.message)
		if !strings.Contains(advice, "--api completions") || !strings.Contains(advice, c.also) {
			t.Errorf("%d %q gives %q", c.status, c.message, advice)
		}
	}
	if advice := Advice(400, "the chat template wants roles to alternate"); advice != "" {
		t.Errorf("a template that exists gives %q", advice)
	}
}
