package workload

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// A shape is one way in which datasets lay out a row. It is known by its prompt's column.
type shape struct {
	prompt string
	// before and after are columns whose text, where a row has any, goes around the prompt.
	before, after []string
	// choices says that the row may list answers to choose from.
	choices bool
	// replies are columns that hold a whole reply, whose length is the one to ask for.
	replies []string
}

// shapes are tried in turn, and the first whose prompt has a value is the row's.
var shapes = []shape{
	{prompt: "conversations"}, // ShareGPT
	{prompt: "messages"},      // OpenAI's and Anthropic's requests, ultrachat, evalscope
	{prompt: "prompt"},        // completions, HumanEval, IFEval, vLLM's and GuideLLM's own files
	{prompt: "text"},          // AIPerf, MBPP
	{prompt: "question", before: []string{"context"}, choices: true}, // GSM8K, SQuAD, MMLU, ARC, OpenOrca
	{prompt: "conversation"}, // LMSYS-Chat, WildChat
	{prompt: "turns"},        // MT-Bench, Spec-Bench, AIPerf
	{prompt: "instruction", after: []string{"input", "context"}, replies: []string{"output", "response"}}, // Alpaca
	{prompt: "query", choices: true},                              // evalscope
	{prompt: "text_input", replies: []string{"ref_output"}},       // MLPerf, AIPerf
	{prompt: "problem"},                                           // MATH, AIME
	{prompt: "problem_statement"},                                 // SWE-bench
	{prompt: "input", before: []string{"context"}, choices: true}, // Responses and embeddings, MLPerf, LongBench
	{prompt: "inputs"},                                            // TGI's requests, FLAN
	{prompt: "article", replies: []string{"highlights"}},          // CNN/DailyMail
	{prompt: "document", replies: []string{"summary"}},            // XSum
	{prompt: "ctx", choices: true},                                // HellaSwag
	{prompt: "content"},                                           // GuideLLM
}

var (
	// bodyColumns hold a whole request in a log, or in a batch file of OpenAI's.
	bodyColumns = []string{"body", "payload", "request", "request_body"}
	// systemColumns hold a system prompt beside the prompt.
	systemColumns = []string{"system", "system_prompt", "instructions"}
	choiceColumns = []string{"choices", "options", "endings"}

	// lengthColumns say how long the reply was or is to be, and come before limitColumns, which only bound it.
	lengthColumns = []string{
		"output_tokens",
		"output_length",                                  // AIPerf, Mooncake
		"output_tokens_count", "completion_tokens_count", // GuideLLM
		"output_len", "expected_output_len", // vLLM, SGLang
		"tok_output_length", "tok_ref_output_len", // MLPerf
		"completion_tokens",
	}
	limitColumns = []string{"max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens"}
	// promptLengthPaths lead from a log's row to the length of the prompt that was served.
	promptLengthPaths = []string{
		"prompt_tokens", "input_tokens", "usage.prompt_tokens", "usage.input_tokens",
		"response.usage.prompt_tokens", "response.usage.input_tokens", "response.body.usage.prompt_tokens",
	}
	// usagePaths lead from a log's row to the length of the reply that it recorded.
	usagePaths = []string{
		"usage.completion_tokens", "usage.output_tokens",
		"response.usage.completion_tokens", "response.usage.output_tokens", "response.body.usage.completion_tokens",
	}
)

// shapeOf returns nil where the columns have none. One whose prompt is null makes a blank row.
func shapeOf(c columns) *shape {
	var blank *shape
	for i := range shapes {
		at := c.index(shapes[i].prompt)
		if at >= 0 && shapes[i].prompt == "text" && c.values[at].IsObject() && c.index("input") >= 0 {
			continue // In a request of Responses, it holds the reply's format.
		}
		if at >= 0 && c.values[at].Type != gjson.Null {
			return &shapes[i]
		}
		if at >= 0 && blank == nil {
			blank = &shapes[i]
		}
	}
	return blank
}

func unknownShape(c columns) error {
	const advice = "Name the prompt's with --prompt-column, or fill them into --prompt"
	return fmt.Errorf("no column is known to hold a prompt, as messages, prompt and text are; there are: %.500s\n%s",
		strings.Join(c.names, ", "), advice)
}

// compose returns the text of a row's prompt, with all that the shape puts around it.
func (s *shape) compose(c columns, prompt string) string {
	if strings.TrimSpace(prompt) == "" {
		return ""
	}
	var paragraphs []string
	add := func(text string) {
		if strings.TrimSpace(text) != "" {
			paragraphs = append(paragraphs, text)
		}
	}
	add(c.text(s.before...))
	add(prompt)
	add(c.text(s.after...))
	if s.choices {
		add(lettered(choices(c)))
	}
	return strings.Join(paragraphs, "\n\n")
}

// choices returns the answers that a row offers: a list, ARC's object of lists, or MMLU's columns A to D.
func choices(c columns) []string {
	var texts []string
	for _, name := range choiceColumns {
		list := decoded(c.peek(name))
		if list.IsObject() {
			list = list.Get("text")
		}
		if list.IsArray() && list.Get("0").Type != gjson.JSON {
			c.find(name)
			for _, choice := range list.ForEach {
				texts = append(texts, choice.String())
			}
			return texts
		}
	}
	for _, pattern := range []string{"%c", "choice_%c"} { // The second is LongBench v2's.
		column := func(i int) string { return fmt.Sprintf(pattern, 'A'+i) }
		for i := 0; i < 26 && c.index(column(i)) >= 0 && c.index(column(1)) >= 0; i++ {
			texts = append(texts, c.find(column(i)).String())
		}
	}
	return texts
}

func lettered(choices []string) string {
	lines := make([]string, len(choices))
	for i, choice := range choices {
		lines[i] = fmt.Sprintf("%c. %s", 'A'+i%26, choice)
	}
	return strings.Join(lines, "\n")
}

// decoded returns the list or object that a text holds, as a CSV cell must. It returns any other value as it is.
func decoded(value gjson.Result) gjson.Result {
	text := strings.TrimSpace(value.Str)
	opens := strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{")
	// encoding/json bounds the depth, and gjson does not.
	if opens && json.Valid([]byte(text)) {
		return gjson.Parse(text)
	}
	return value
}

// promptValue returns the list of messages or turns that a prompt's text holds, and otherwise the prompt.
func promptValue(column string, prompt gjson.Result) (gjson.Result, error) {
	if prompt.Type != gjson.String {
		return prompt, nil
	}
	list := decoded(prompt)
	first := list.Get("0")
	if list.IsArray() && (first.Get("role").Exists() || first.Get("from").Exists() || column == "turns") {
		return list, nil
	}
	if pythonMessages.MatchString(prompt.Str) {
		return prompt, errors.New("the messages are written as Python prints them; write the cell with json.dumps")
	}
	return prompt, nil
}

var pythonMessages = regexp.MustCompile(`^\s*\[\{'(role|content|from|value)': `)
