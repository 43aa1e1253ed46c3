package grade

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/record"
)

func graded(t *testing.T, grader, reply string, answers ...string) *record.Grade {
	t.Helper()
	references, err := References(grader, answers, []string{"Rome", "Paris", "Oslo", "Bern"})
	if err != nil {
		t.Fatal(err)
	}
	line := record.ReplyLine{}
	line.Text = reply
	line.Question = record.Question{Grader: grader, References: references}
	new(Schemas).Check(&line)
	return line.Grade
}

func TestGraders(t *testing.T) {
	for _, c := range []struct {
		grader, answer string
		right, wrong   []string
	}{
		{Exact, "New York", []string{" new  york.\n", "<think>Boston?</think>New York"},
			[]string{"", "New York City", "<think>New York"}},
		{Exact, "café", []string{"CAFE\u0301"}, []string{"cafe"}},
		{Contains, "4", []string{"It is 4.", "14, or 4"}, []string{"14", "4.5", "0.4", "4,000", "4th", "-4"}},
		{Contains, "no", []string{"No, never"}, []string{"I know nothing"}},
		{Contains, "北京", []string{"首都是北京市"}, []string{"南京"}},
		{Number, "She has 3 + 4 of them.\n#### 1,250", []string{"3 times, so $1,250.00.", `\boxed{1{,}250}`, "1.25e3"},
			[]string{"", "1250 or 7", "-1250", "1,25", "250"}},
		{Number, "-0.5", []string{"−1/2", "x = -.5", `-\frac{1}{2}`}, []string{"0.5", "1-0.5", "-1/0"}},
		{Choice, "B", []string{"B", "(b)", "**B.** Paris", "A is wrong, so the answer is B.", `\boxed{B}`,
			"I think B", "A. Rome\nB. Paris\n\nAnswer: B"},
			[]string{"", "A", "B or C", "The answer is a bird", "A. Rome\nB. Paris", "Because"}},
		{Choice, "A", []string{"A", "Answer: A", "The answer is A because it is old"},
			[]string{"A bird", "I do not know", "Answer: A city such as C\nAnswer: C"}},
		{Choice, "C", []string{"Answer C", "The answer is C. Answer A is wrong, and so is answer choice (D)."},
			[]string{"Answer: B\n\nAnswer C is too far north."}},
		{Choice, "1", []string{"B"}, []string{"A"}},
		{Choice, "oslo", []string{"C"}, []string{"B"}},
	} {
		for want, replies := range map[bool][]string{true: c.right, false: c.wrong} {
			for _, reply := range replies {
				if got := *graded(t, c.grader, reply, c.answer).Correct; got != want {
					t.Errorf("%s: %q against %q is %t", c.grader, reply, c.answer, got)
				}
			}
		}
	}
	if !*graded(t, Exact, "NYC", "New York", "nyc").Correct {
		t.Error("the second of two answers does not count")
	}
}

func TestAnswersThatCannotBeGraded(t *testing.T) {
	for grader, answer := range map[string]string{Exact: " ", Number: "many", Choice: "E", WER: "…"} {
		if _, err := References(grader, []string{answer}, []string{"yes", "no"}); err == nil {
			t.Errorf("%s takes %q", grader, answer)
		}
	}
	for answer, clear := range map[string]bool{"1 250": false, "2,5": false, "1.250,00": false, "1,250.5": true} {
		if _, err := References(Number, []string{answer}, nil); (err == nil) != clear {
			t.Errorf("%q as a number gives %v", answer, err)
		}
	}
}

func TestWordErrors(t *testing.T) {
	for reply, want := range map[string]int{
		"The cat, it's on the mat!":     0,
		"the dog its on mat":            2,
		"oh the cat its on the big mat": 2,
		"":                              6,
	} {
		if g := graded(t, WER, reply, "the cat its on the mat"); g.WordErrors != want || g.Words != 6 {
			t.Errorf("%q has %d errors in %d words, want %d", reply, g.WordErrors, g.Words, want)
		}
	}
}

func TestGarbled(t *testing.T) {
	for want, texts := range map[string][]string{
		record.Repeated: {"!!!!", "! ! ! ! ! !", strings.Repeat("the ", 8), "Well, " + strings.Repeat("no way ", 20)},
		record.NotText:  {"a\ufffd\ufffdb", "\x00\x01\x02"},
		"":              {"", "B", "...", "1111", "1000000000", "ha ha ha", "It was cut in a letter \ufffd", "你好，世界"},
	} {
		for _, text := range texts {
			if got := Garbled(text); got != want {
				t.Errorf("%q is %q, want %q", text, got, want)
			}
		}
	}
}

func offerOf(t *testing.T, text string) Offer {
	t.Helper()
	var o Offer
	if err := json.Unmarshal([]byte(text), &o); err != nil {
		t.Fatal(err)
	}
	return o
}

const days = `{"type":"object","required":["days"],"properties":{"days":{"$ref":"#/$defs/n"}},` +
	`"$defs":{"n":{"type":"integer"}}}`

func TestToolCallsInEachProtocolsShape(t *testing.T) {
	for _, tools := range []string{
		`[{"type":"function","function":{"name":"tide","parameters":` + days + `}}]`,
		`[{"type":"web_search"},{"type":"function","name":"tide","parameters":` + days + `}]`,
		`[{"name":"tide","input_schema":` + days + `}]`,
	} {
		var line record.ReplyLine
		line.ToolCalls = []record.ToolCall{
			{Name: "tide", Arguments: `{"days":2}`}, {Name: "tide", Arguments: `{"days":"2"}`},
			{Name: "tide", Arguments: `{"days":2}}`}, {Name: "tide"}, {Name: "wind", Arguments: `{"days":2}`},
		}
		offerOf(t, `{"tools":`+tools+`}`).Attach(&line.Reply)
		new(Schemas).Check(&line)
		if g := line.Grade; g.ToolCalls != 5 || g.ValidToolCalls != 1 || !strings.Contains(line.Cause, "/days") {
			t.Errorf("%s gives %+v, because %s", tools, g, line.Cause)
		}
	}
}

func TestFormatsInEachEnginesShape(t *testing.T) {
	for _, fields := range []string{
		`{"response_format":{"type":"json_schema","json_schema":{"schema":` + days + `}}}`,
		`{"response_format":{"type":"json_object","schema":` + days + `}}`,
		`{"guided_json":` + days + `}`,
		`{"format":` + days + `}`,
	} {
		for reply, want := range map[string]bool{` {"days":1} `: true, `{}`: false, `Here: {"days":1}`: false} {
			var line record.ReplyLine
			line.Text = reply
			offerOf(t, fields).Attach(&line.Reply)
			new(Schemas).Check(&line)
			if line.Grade.ValidJSON != want {
				t.Errorf("under %s, %q gives %+v", fields, reply, line.Grade)
			}
		}
	}
}

func TestReferencesAreNeverFetched(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a schema was fetched")
	}))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, address := range []string{server.URL + "/schema.json", "file://" + filepath.ToSlash(file)} {
		for _, key := range []string{"$ref", "$schema"} {
			err := new(Schemas).CheckOffer(offerOf(t, `{"guided_json":{"`+key+`":"`+address+`"}}`))
			if err == nil || !strings.Contains(err.Error(), "never fetched") {
				t.Errorf("%s to %s gives %v", key, address, err)
			}
		}
	}
}

func FuzzGraders(f *testing.F) {
	f.Add("The answer is (B), or -1,000/3 \xff", "1e9")
	f.Fuzz(func(t *testing.T, reply, reference string) {
		for _, matches := range matchers {
			matches(reply, reference)
		}
		Garbled(reply)
		if wrong, _ := leastWordErrors(reply, []string{reference, reply}); wrong != 0 {
			t.Errorf("%q has %d errors against itself", reply, wrong)
		}
	})
}
