package load_test

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/measure"
)

// A truth is what an engine did for a request, and how the server told of it. Each choice's tokens come one step
// apart, in this order: reasoning, text with a run of tokens without text in its middle, and a tail of such tokens.
type truth struct {
	Wait, Step                     time.Duration
	Choices                        int
	Reasoning, Text, Middle, Tail  int    // tokens of each choice
	Thoughts                       string // "streamed", "summary" or "hidden"
	Merged                         int    // the most tokens in a chunk
	EmptyDeltas                    bool   // a token without text has a chunk
	Usage                          string // "plain", "details", "apart", "none", "low" or "high"
	LateFinish, LateUsage          time.Duration
	Drop                           string // "", "cut" or "reset": what befalls the second request
	Role, RepeatsFinish, Tokenizer bool
}

func oneOf[T any](random *rand.Rand, values ...T) T { return values[random.IntN(len(values))] }

func drawTruth(random *rand.Rand) truth {
	some := func() int { return oneOf(random, 0, 0, 20+random.IntN(60)) }
	w := truth{
		Wait:          time.Duration(50+random.IntN(400)) * ms,
		Step:          time.Duration(2000+random.IntN(40000)) * time.Microsecond,
		Choices:       oneOf(random, 1, 1, 1, 2, 3),
		Reasoning:     some(),
		Text:          oneOf(random, 0, 40, 40, 50, 60, 60, 70, 80),
		Middle:        oneOf(random, 0, some()),
		Tail:          some(),
		Thoughts:      oneOf(random, "streamed", "summary", "hidden"),
		Merged:        oneOf(random, 1, 1, 4),
		EmptyDeltas:   oneOf(random, false, true),
		Usage:         oneOf(random, "plain", "plain", "details", "details", "apart", "none", "low", "high"),
		LateUsage:     oneOf(random, 0, 700*ms),
		Drop:          oneOf(random, "", "", "", "", "", "", "cut", "reset"),
		Role:          oneOf(random, false, true),
		RepeatsFinish: oneOf(random, false, true),
		Tokenizer:     oneOf(random, false, true),
	}
	// No client can see through what these rules leave out, and docs/metrics.md says so.
	if w.Text == 0 && w.Thoughts == "summary" && (w.Usage == "high" || w.Usage == "low") {
		w.Thoughts = "hidden" // One chunk shows no pace to hold a count against.
	}
	if w.Merged > 1 && !w.toldAll() {
		w.Tokenizer = true // Without one, a chunk of several words may be any number of tokens.
	}
	if w.toldAll() && (w.Tail+w.Middle == 0 || w.EmptyDeltas) {
		w.LateFinish = oneOf(random, 0, 300*ms) // Otherwise it looks like the time of tokens for which nothing is sent.
	}
	return w
}

// hidden is how many tokens of a choice are made before its first output.
func (w truth) hidden() int {
	if w.Thoughts == "streamed" {
		return 0
	}
	return w.Reasoning
}

func (w truth) perChoice() int { return w.Reasoning + w.Text + w.Middle + w.Tail }

// counted is what the usage says. The limit asked for agrees with it, so that output_length gives nothing away.
func (w truth) counted() int {
	switch w.Usage {
	case "low":
		return w.Text / 3
	case "high":
		return w.perChoice() * 3
	}
	return w.perChoice()
}

// timeOf returns when a choice's token is made. Each choice begins a step after the one before.
func (w truth) timeOf(choice, token int) time.Duration {
	return w.Wait + time.Duration(choice+max(0, token))*w.Step
}

// A message is an event of a stream, and its time.
type message struct {
	at   time.Duration
	data string
}

func choiceMessage(at time.Duration, choice int, fields string) message {
	return message{at, fmt.Sprintf(`{"choices":[{"index":%d,%s}]}`, choice, fields)}
}

// messagesOf returns one choice's chunks, from its role to its finish reason.
func (w truth) messagesOf(choice int) []message {
	var all []message
	add := func(token int, field string, words int) {
		fields := fmt.Sprintf(`"delta":{%q:%q}`, field, strings.Repeat(" word", words))
		all = append(all, choiceMessage(w.timeOf(choice, token), choice, fields))
	}
	next := 0
	withText := func(field string, tokens int) {
		for made := 0; made < tokens; {
			words := min(w.Merged, tokens-made, made+1) // The first token comes alone.
			made += words
			next += words
			add(next-1, field, words)
		}
	}
	withoutText := func(tokens int) {
		for range tokens {
			if w.EmptyDeltas {
				add(next, "content", 0)
			}
			next++
		}
	}

	if w.Role {
		all = append(all, choiceMessage(5*ms, choice, `"delta":{"role":"assistant","content":""}`))
	}
	if w.Thoughts == "summary" && w.Reasoning > 0 {
		add(w.Reasoning-1, "reasoning", 3)
	}
	next += w.hidden()
	withText("reasoning", w.Reasoning-w.hidden())
	withText("content", w.Text/2)
	withoutText(w.Middle)
	withText("content", w.Text/2)
	withoutText(w.Tail)
	end := w.timeOf(choice, next-1) + w.LateFinish
	return append(all, choiceMessage(end, choice, `"delta":{},"finish_reason":"length"`))
}

func (w truth) usage() string {
	output := w.counted() * w.Choices
	reasoning := w.Reasoning * w.Choices
	fields := fmt.Sprintf(`"prompt_tokens":128,"total_tokens":%d`, 128+output)
	if w.Usage == "details" || w.Usage == "apart" {
		fields += fmt.Sprintf(`,"completion_tokens_details":{"reasoning_tokens":%d}`, reasoning)
	}
	if w.Usage == "apart" {
		output -= reasoning
	}
	choices := ""
	if w.RepeatsFinish {
		choices = `{"index":0,"delta":{},"finish_reason":"length"}`
	}
	return fmt.Sprintf(`{"choices":[%s],"usage":{%s,"completion_tokens":%d}}`, choices, fields, output)
}

func (w truth) serve(c *call) {
	var all []message
	for choice := range w.Choices {
		all = append(all, w.messagesOf(choice)...)
	}
	slices.SortStableFunc(all, func(a, b message) int { return cmp.Compare(a.at, b.at) })
	dropped := c.number == 2 && w.Drop != ""
	if dropped {
		all = all[:len(all)-1] // Every choice but the last may have finished.
	}
	c.at(0)
	for _, m := range all {
		c.at(m.at, m.data)
	}
	switch {
	case dropped && w.Drop == "reset":
		panic(http.ErrAbortHandler)
	case dropped:
	case w.Usage == "none":
		c.at(0, "[DONE]")
	default:
		c.at(all[len(all)-1].at+w.LateUsage, w.usage(), "[DONE]")
	}
}

// firstOutput returns the first token that brings any output.
func (w truth) firstOutput() int {
	if w.Thoughts == "summary" {
		return w.Reasoning - 1
	}
	return w.hidden()
}

// wrongFigures lists those that are neither null nor right.
func (w truth) wrongFigures(r trial) []string {
	var wrong []string
	check := func(name string, got, right float64) {
		if math.Abs(got-right) > right/1000 {
			wrong = append(wrong, fmt.Sprintf("%s is %v, want %v", name, got, right))
		}
	}
	checkMean := func(name string, got *measure.Summary, right time.Duration) {
		if got != nil {
			check(name, got.Mean, float64(right)/float64(ms))
		}
	}
	checkMean("TTFT", r.TTFT, w.timeOf(0, w.firstOutput()))
	checkMean("TTFAT", r.TTFAT, w.timeOf(0, w.Reasoning))
	checkMean("TPOT", r.TPOT, w.Step)
	checkMean("E2E", r.E2E, w.timeOf(w.Choices-1, w.perChoice()-1)+w.LateFinish)
	check("the output", float64(r.Tokens.Output), float64(2*w.Choices*w.perChoice()))
	if r.ITL != nil && *r.Tokens.PerChunk == 1 && w.hidden() == 0 {
		checkMean("ITL", r.ITL, w.Step)
	}
	return wrong
}

// toldAll reports whether the usage is true, and leaves no reasoning unexplained.
func (w truth) toldAll() bool {
	return w.Usage == "details" || w.Usage == "apart" || w.Usage == "plain" && w.hidden() == 0
}

func countWords(job *load.Job) {
	job.Count = func(text string) int { return len(strings.Fields(text)) }
}

var truths = flag.Int("truths", 300, "how many streams to build from a known truth")

func TestEachFigureIsRightOrNullOrNotValid(t *testing.T) {
	random := rand.New(rand.NewPCG(14, 3))
	for range *truths {
		w := drawTruth(random)
		given := flags{
			"requests":      "2",
			"output_tokens": strconv.Itoa(max(2, w.counted())),
			"extra_body":    fmt.Sprintf(`{"n":%d}`, w.Choices),
		}
		var adjust func(*load.Job)
		if w.Tokenizer {
			adjust = countWords
		}
		r := tryJob(t, time.Hour, given, adjust, w.serve)
		valid := r.Verdict == measure.Valid
		honest := w.toldAll() && w.Text > 0 && w.Drop == ""
		showsPace := w.Merged == 1 || w.EmptyDeltas || w.Middle+w.Tail == 0
		switch {
		case valid && (w.Drop != "" || r.TTFT == nil):
			t.Errorf("%+v: the cell is valid", w)
		case valid && len(w.wrongFigures(r)) > 0:
			t.Errorf("%+v: %v", w, w.wrongFigures(r))
		case honest && (!valid || showsPace && r.TPOT == nil): // a false alarm
			t.Errorf("%+v: TPOT is %v, with %+v", w, r.TPOT, r.Warnings)
		}
	}
}
