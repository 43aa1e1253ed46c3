package grade

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/record"
)

// A parrot is a judge that gives the text after its number, and fails where that is empty.
type parrot string

func (p parrot) Name() string { return string(p) }

func (p parrot) Ask(context.Context, string) (string, float64, error) {
	if len(p) == 1 {
		return "", 0, errors.New("down")
	}
	return string(p[1:]), 1, nil
}

func judgedLine(reply string) *record.ReplyLine {
	line := new(record.ReplyLine)
	line.Text = reply
	line.Question = record.Question{Grader: Judge, References: []string{"Paris"}}
	new(Schemas).Check(line)
	return line
}

func TestThePanelTakesTheMajorityOfAllItsJudges(t *testing.T) {
	for answers, want := range map[string]string{
		"CORRECT":                              "true",
		"**Incorrect.** It is not correct.":    "false",
		"CORRECT|INCORRECT|Verdict: correct":   "true",
		"CORRECT||<think>no</think>CORRECT":    "true",
		"INCORRECT||":                          "none",
		"CORRECT|INCORRECT":                    "none",
		"Whether that is correct, who can say": "none",
		"CORRECT\nINCORRECT":                   "none",
	} {
		var judges []Model
		for i, answer := range strings.Split(answers, "|") {
			judges = append(judges, parrot(fmt.Sprint(i)+answer))
		}
		line := judgedLine("Paris")
		new(Panel).Judge(t.Context(), judges, []*record.ReplyLine{line})
		got := "none"
		if line.Grade.Correct != nil {
			got = fmt.Sprint(*line.Grade.Correct)
		}
		if got != want {
			t.Errorf("%q gives %s, want %s", answers, got, want)
		}
	}
}

func TestTheSameReplyIsPaidForOnce(t *testing.T) {
	var panel Panel
	var usd float64
	for range 2 {
		lines := []*record.ReplyLine{judgedLine("Paris"), judgedLine("Paris"), judgedLine("It is Paris")}
		panel.Judge(t.Context(), []Model{parrot("1CORRECT")}, lines)
		for _, line := range lines {
			usd += line.Grade.Votes[0].USD
		}
	}
	if usd != 2 {
		t.Errorf("two different replies cost $%v", usd)
	}
}
