package cli_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/audio/audiotest"
	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/store"
)

// sums writes a dataset whose row n, from 0, asks for twice n.
func sums(t testing.TB, rows int) string {
	var text strings.Builder
	for n := range rows {
		fmt.Fprintf(&text, `{"question":"Double %d","answer":"#### %d"}`+"\n", n, 2*n)
	}
	return clitest.File(t, "sums.jsonl", text.String())
}

func numberIn(prompt string) int {
	var n int
	_, _ = fmt.Sscanf(prompt[strings.LastIndex(prompt, " ")+1:], "%d", &n) // Any other prompt is row 0.
	return n
}

// pupil answers the rows of sums, but gets some wrong.
func pupil(wrong func(n int) bool) clitest.Chat {
	return func(prompt string, _ gjson.Result) clitest.Answer {
		n := numberIn(prompt)
		if wrong(n) {
			return clitest.Answer{Text: "Perhaps -1"}
		}
		return clitest.Answer{Reasoning: "That is easy", Text: fmt.Sprint("It is ", 2*n)}
	}
}

func oneIn(k int) func(int) bool { return func(n int) bool { return n%k == 0 } }

// runInto runs against a URL, and returns the run's folder too.
func runInto(t *testing.T, url, flags string, more ...string) (string, *clitest.Process) {
	out := filepath.Join(t.TempDir(), "run")
	args := append([]string{"run", "--url", url, "--out", out, "--warmup", "0"}, strings.Fields(flags)...)
	return out, clitest.Run(t, append(args, more...)...)
}

// gradeSums sends each of that many rows once in every repeat.
func gradeSums(t *testing.T, server http.Handler, rows int, flags string, more ...string) (string, *clitest.Process) {
	flags = fmt.Sprintf("--answer-column answer --requests %d %s", rows, flags)
	return runInto(t, clitest.Serve(t, server), flags, append(more, "--dataset", sums(t, rows))...)
}

func storedCell(t *testing.T, runDir string) results.Cell {
	t.Helper()
	r, err := store.ReadResults(runDir)
	if err != nil || len(r.Cells) != 1 {
		t.Fatalf("%s has not one cell: %v", runDir, err)
	}
	return r.Cells[0]
}

func wantShare(t *testing.T, q *measure.Quality, name string, count, total, rows int) {
	t.Helper()
	text, _ := json.Marshal(q) // It came from JSON.
	e := gjson.GetBytes(text, "evidence."+name)
	share := float64(count) / float64(total)
	counts := fmt.Sprintf("[%d,%d,%d]", count, total, rows)
	if gjson.GetBytes(text, name).Float() != share || e.Get("[count,total,rows]").Raw != counts ||
		e.Get("interval.0").Float() > share || e.Get("interval.1").Float() < share {
		t.Errorf("want %s to be %d of %d over %d rows in %s", name, count, total, rows, text)
	}
}

func TestAccuracyIsExactAndTheQuestionsAreUntouched(t *testing.T) {
	t.Parallel()
	chat := clitest.Chat(func(prompt string, request gjson.Result) clitest.Answer {
		n := numberIn(prompt)
		if prompt != fmt.Sprint("Double ", n) || request.Get("ignore_eos").Bool() {
			t.Errorf("the request is %s", request)
		}
		if n == 99 {
			return clitest.Answer{Status: http.StatusInternalServerError}
		}
		return pupil(oneIn(4))(prompt, request)
	})
	out, p := gradeSums(t, chat, 100, "--grade number --concurrency 4 --repeat 2")
	p.Want(0, "accuracy", "74.7 (65.4 to 82.3)")
	cell := storedCell(t, out)
	wantShare(t, cell.Quality, "accuracy", 148, 198, 99)
	if !strings.Contains(p.Out, "suspect: cache_unknown") {
		t.Errorf("rows that a cache may have served give %+v", cell.Warnings)
	}
	wantShare(t, cell.Repeats[1].Quality, "accuracy", 74, 99, 99)
	clitest.WantReplayable(t, out)
	wantNothingHolds(t, out, "Perhaps")

	clitest.Run(t, "report", out, "--format", "markdown").Want(0, "74.7 ")
	clitest.Run(t, "report", out, "--format", "csv").Want(0, "accuracy_percent", "74.747")
	clitest.Run(t, "report", out, "--format", "text", "--slo", "accuracy=75%,error_rate=2%").
		Want(0, "No cell meets the SLO", "accuracy is 74.7%, and the limit is 75%")
	clitest.Run(t, "report", out, "--format", "text", "--slo", "accuracy=74%,error_rate=2%").Want(0, " met ")
}

const daysSchema = `{"type":"object","required":["days"],"properties":{"days":{"type":"integer"}}}`

func TestToolCallsAndJSONAreCheckedForEachClass(t *testing.T) {
	t.Parallel()
	rows := func(name, fields string) string {
		var text string
		for n := range 20 {
			text += fmt.Sprintf(`{"messages":[{"role":"user","content":"Row %d"}],%s}`+"\n", n, fields)
		}
		return clitest.File(t, name, text)
	}
	planFile := clitest.File(t, "plan.yaml", fmt.Sprintf(`
workload:
  mix:
    - {name: tools, dataset: %q}
    - {name: json, dataset: %q}
    - {name: sums, dataset: %q, answer_column: answer, grade: number, slo: {accuracy: 80%%}}
    - {name: plain, input_tokens: 8, output_tokens: 3}
`,
		rows("tools.jsonl", `"tools":[{"type":"function","function":{"name":"tide","parameters":`+daysSchema+`}}]`),
		rows("json.jsonl", `"response_format":{"type":"json_schema","json_schema":{"schema":`+daysSchema+`}}`),
		sums(t, 20)))
	faults := map[int]clitest.Answer{
		1: {Tool: "tide", Arguments: `{"days": "two"}`},
		2: {Tool: "tide", Arguments: `{"days": 2`},
		3: {Tool: "tide", Arguments: `{"days": `, Finish: "length"},
		4: {Tool: "wind", Arguments: `{"days": 2}`},
		5: {Text: "No"},
	}
	url := clitest.Serve(t, clitest.Chat(func(prompt string, request gjson.Result) clitest.Answer {
		answer, faulty := faults[numberIn(prompt)]
		if !faulty {
			answer = clitest.Answer{Tool: "tide", Arguments: `{"days": 2}`}
		}
		switch {
		case request.Get("tools").Exists():
			return answer
		case request.Get("response_format").Exists():
			return clitest.Answer{Text: answer.Text + answer.Arguments, Finish: answer.Finish}
		}
		return pupil(oneIn(5))(prompt, request)
	}))
	for _, flags := range []string{"--concurrency 4", "--rate 500 --stream=false"} {
		out, p := runInto(t, url, "--requests 80 "+flags, planFile)
		p.Want(0, "valid tool calls", "valid json")
		cell := storedCell(t, out)
		for _, q := range []*measure.Quality{cell.Quality, cell.Class("tools").Quality} {
			wantShare(t, q, "valid_tool_calls", 15, 18, 18)
		}
		wantShare(t, cell.Class("json").Quality, "valid_json", 16, 19, 19)
		wantShare(t, cell.Class("sums").Quality, "accuracy", 16, 20, 20)
		if q := cell.Quality; q.Cut != 2 || q.NoToolCall != 1 || cell.Class("plain").Quality != nil {
			t.Errorf("the cell has %+v", q)
		}
		clitest.WantReplayable(t, out)
	}
}

func TestSavedRepliesStayTextAndCanBeGradedAgain(t *testing.T) {
	t.Parallel()
	const markup = "</script><b>\x1b[2J```\n# [x](http://example.invalid)"
	chat := clitest.Chat(func(prompt string, request gjson.Result) clitest.Answer {
		if numberIn(prompt) == 7 {
			return clitest.Answer{Text: markup}
		}
		return pupil(func(int) bool { return false })(prompt, request)
	})
	out, p := gradeSums(t, chat, 10, "--grade exact --save-replies")
	p.Want(0)
	cell := storedCell(t, out)
	wantShare(t, cell.Quality, "accuracy", 0, 10, 10)

	clitest.Run(t, "grade", out, "--grade", "number").Want(0, "90.0")
	wantShare(t, storedCell(t, out).Quality, "accuracy", 9, 10, 10)
	clitest.WantSame(t, "the latency", storedCell(t, out).E2E, cell.E2E)
	clitest.WantReplayable(t, out)

	saved := map[int]string{}
	err := store.ReadLog(filepath.Join(out, cell.Dir, store.RepliesFile), func(line *record.ReplyLine) {
		saved[line.Row] = line.Prompt + "|" + line.Reasoning + "|" + line.Text
	})
	if err != nil || len(saved) != 10 ||
		saved[3] != "Double 2|That is easy|It is 4" || saved[8] != "Double 7||"+markup {
		t.Errorf("the saved replies are %v: %v", saved, err)
	}
	for _, format := range []string{"text", "markdown", "html"} {
		file := filepath.Join(t.TempDir(), "report")
		clitest.Run(t, "report", out, "--format", format, "--out", file).Want(0)
		data, _ := os.ReadFile(file) // An empty page fails too.
		page := string(data)
		faulty, sound := strings.Index(page, "example.invalid"), strings.Index(page, "It is ")
		if faulty < 0 || sound < faulty || strings.Contains(page, "\x1b") || strings.Contains(page, "\n# [x]") ||
			format == "html" && strings.Contains(page, "</script><b>") {
			t.Errorf("%s does not show the faulty reply first, and as text:\n%.3000s", format, page)
		}
	}
}

func TestGarbledRepliesAreNotAnImprovement(t *testing.T) {
	t.Parallel()
	broken := clitest.Serve(t, clitest.Chat(func(string, gjson.Result) clitest.Answer {
		return clitest.Answer{Text: "! ! ! !", Finish: "length"}
	}))
	const flags = "--requests 20 --output-tokens 4 --input-tokens 8 --stream=false "
	base, _ := runInto(t, clitest.Serve(t, pupil(oneIn(2))), flags+"--ignore-eos=false")
	next, p := runInto(t, broken, flags+"--ignore-eos=false")
	p.Want(0, measure.GarbledReplies)
	if cell := storedCell(t, next); cell.Verdict != measure.Suspect || cell.Garbled != 20 {
		t.Errorf("the cell is %s, with %d garbled replies", cell.Verdict, cell.Garbled)
	}
	clitest.WantReplayable(t, next)
	clitest.Run(t, "compare", base, next).Want(3, measure.GarbledReplies)

	forced, _ := runInto(t, broken, flags)
	if cell := storedCell(t, forced); cell.HasWarning(measure.GarbledReplies) {
		t.Errorf("under ignore_eos, the warnings are %v", cell.Warnings)
	}
}

func TestCompareGatesQuality(t *testing.T) {
	t.Parallel()
	measured := func(wrong func(int) bool, flags string) string {
		out, p := gradeSums(t, pupil(wrong), 100, "--grade number --concurrency 2 "+flags)
		p.Want(0)
		return out
	}
	gate := func(base, next string) *clitest.Process {
		return clitest.Run(t, "compare", base, next, "--metric", "accuracy")
	}
	base := measured(oneIn(10), "--repeat 3")
	gate(base, measured(oneIn(10), "")).Want(0, "100 rows")
	gate(base, measured(oneIn(5), "")).Want(3, "accuracy", "-10.0 points")
	// Three rows are no more evidence for being sent three times.
	gate(base, measured(func(n int) bool { return n%10 == 0 || n < 4 }, "--repeat 3")).Want(0, "-3.0 points")
}

func TestCompareShowsWhereRepliesDiffer(t *testing.T) {
	t.Parallel()
	dataset := sums(t, 20)
	saved := func(wrong func(int) bool) string {
		flags := "--requests 20 --repeat 2 --save-replies --salt-text=false --ignore-eos=false --output-tokens 9"
		out, p := runInto(t, clitest.Serve(t, pupil(wrong)), flags, "--dataset", dataset)
		p.Want(0)
		return out
	}
	p := clitest.Run(t, "compare", saved(func(int) bool { return false }), saved(oneIn(10)))
	p.Want(p.Code, "agree on 18 of 20 rows", "with itself on 20 of 20", `base: "It is 20"`, `new:  "Perhaps -1"`)
}

// tiring answers every row of the first cell rightly, and then gets every other one wrong.
func tiring(rows int64) clitest.Chat {
	var answered atomic.Int64
	return pupil(func(n int) bool { return answered.Add(1) > rows && n%2 == 0 })
}

func TestQualityThatFallsWithLoadIsSaidAndBoundsTheBestCell(t *testing.T) {
	t.Parallel()
	out, p := gradeSums(t, tiring(40), 40, "--grade number --concurrency 1,8 --slo accuracy=90%")
	p.Want(0, "Quality falls as the load rises", "100.0% at", "50.0% at")
	r, err := store.ReadResults(out)
	if err != nil || !r.Cells[0].SLO.Met || r.Cells[1].SLO.Met || r.Cells[1].SLO.Good != 20 {
		t.Fatalf("%v: %s", err, p.Out)
	}
	clitest.Run(t, "report", out, "--format", "markdown").Want(0, "Quality falls as the load rises")
}

// judgeOf returns the flag for a judge. Its verdict is given the row, and whether the reply is right.
func judgeOf(t *testing.T, keys string, verdict func(n int, right bool) clitest.Answer) string {
	url := clitest.Serve(t, clitest.Chat(func(prompt string, _ gjson.Result) clitest.Answer {
		asked := gjson.Parse(prompt[max(0, strings.Index(prompt, "{")):])
		right := numberIn(asked.Get("reply").Str) == numberIn(asked.Get("references.0").Str)
		return verdict(numberIn(asked.Get("question").Str), right)
	}))
	return fmt.Sprintf(`--judge={"url":%q%s}`, url, keys)
}

func fair(_ int, right bool) clitest.Answer {
	if right {
		return clitest.Answer{Text: "CORRECT"}
	}
	return clitest.Answer{Text: "INCORRECT"}
}

func TestJudgesVoteAndTheirFailuresAreCountedApart(t *testing.T) {
	t.Parallel()
	lenient := func(int, bool) clitest.Answer { return fair(0, true) }
	flaky := func(n int, right bool) clitest.Answer {
		if n < 5 {
			return clitest.Answer{Status: http.StatusBadRequest}
		}
		return fair(n, right)
	}
	out, p := gradeSums(t, pupil(oneIn(4)), 20, "--grade judge --save-replies",
		judgeOf(t, "", fair), judgeOf(t, "", lenient), judgeOf(t, "", flaky))
	p.Want(0, "model-labelled", "judge_failed")
	// Rows 0 and 4 are wrong, and have one vote each way.
	q := storedCell(t, out).Quality
	wantShare(t, q, "accuracy", 15, 18, 18)
	if q.Unjudged != 2 || q.Judges[2].Failed != 5 || q.Judges[1].Correct != 20 {
		t.Errorf("the quality is %+v", q)
	}
	clitest.WantReplayable(t, out)

	clitest.Run(t, "grade", out, judgeOf(t, "", fair)).Want(0)
	wantShare(t, storedCell(t, out).Quality, "accuracy", 15, 20, 20)
}

func TestBadGradingIsRefusedBeforeAnyLoad(t *testing.T) {
	t.Parallel()
	url := clitest.Serve(t, clitest.Chat(func(prompt string, _ gjson.Result) clitest.Answer {
		t.Errorf("%q was sent", prompt)
		return clitest.Answer{}
	}))
	rows := func(text string) string { return "--dataset " + clitest.File(t, "rows.jsonl", text) }
	good := rows(`{"question":"q","answer":"1"}`)
	for say, flags := range map[string]string{
		`"truth"`:        good + " --answer-column truth --grade exact",
		`"fuzzy"`:        good + " --answer-column answer --grade fuzzy",
		"needs --grade":  good + " --answer-column answer",
		"needs a judge":  good + " --answer-column answer --grade judge",
		"judge 1":        good + ` --answer-column answer --grade judge --judge {"api":"embeddings"}`,
		"accuracy needs": good + " --slo accuracy=70%",
		"is not a share": good + " --answer-column answer --grade exact --slo accuracy=70",
		"rows.jsonl:2: answer": rows(`{"question":"q","answer":"1"}`+"\n"+`{"question":"q","answer":"some"}`) +
			" --answer-column answer --grade number",
		`rows.jsonl:1: the schema of the tool "f"`: rows(
			`{"prompt":"q","tools":[{"function":{"name":"f","parameters":{"type":"dict"}}}]}`),
		"never fetched": `--extra-body {"guided_json":{"$ref":"` + url + `/v1/chat/completions"}}`,
	} {
		_, p := runInto(t, url, "--requests 1 "+flags)
		p.Want(2, say)
	}
}

func TestAJudgeThatIsLostCostsNoCellAndKeepsItsSecrets(t *testing.T) {
	t.Parallel()
	var loaded atomic.Bool
	judge := clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if loaded.Load() {
			http.Error(w, r.Header.Get("Authorization")+r.Header.Get("X-Key"), http.StatusUnauthorized)
		}
	}))
	url := clitest.Serve(t, pupil(func(int) bool {
		loaded.Store(true)
		return false
	}))
	p := run(t, url, "--out", "out", "--requests", "20", "--dataset", sums(t, 20), "--answer-column", "answer",
		"--grade", "judge", "--judge",
		`{"url":"`+judge+`","model":"m","api_key_env":"KEY","headers":{"X-Key":"hush-hush-header"}}`)
	p.With("KEY=hush-hush-variable").Wait().Want(0, "suspect: judge_failed", "http_401")
	out := filepath.Join(p.Dir, "out")
	if q := storedCell(t, out).Quality; q.Accuracy != nil || q.Unjudged != 20 {
		t.Errorf("the quality is %+v", q)
	}
	wantNothingHolds(t, out, "hush-hush")
}

func TestAFloorBoundsTheCapacity(t *testing.T) {
	t.Parallel()
	var inFlight atomic.Int64
	crowded := pupil(func(int) bool {
		defer inFlight.Add(-1)
		wrong := inFlight.Add(1) > 3
		time.Sleep(20 * time.Millisecond)
		return wrong
	})
	out, p := gradeSums(t, crowded, 40, "--grade number --search concurrency --slo accuracy=100% --json")
	if found := p.Want(0).Results().Searches[0]; found.Capacity == nil || *found.Capacity != 3 {
		t.Errorf("the search found %+v", found)
	}
	clitest.WantReplayable(t, out)
}

func TestInterleavedServersAreGatedOnQuality(t *testing.T) {
	t.Parallel()
	worse := clitest.Serve(t, pupil(oneIn(2)))
	out, p := gradeSums(t, pupil(oneIn(20)), 20, "--grade number --interleave --repeat 2 --url "+worse)
	p.Want(0)
	clitest.WantReplayable(t, out)
	clitest.Run(t, "compare", out, "--between", "url", "--metric", "accuracy").Want(3, "-45.0 points")
}

func TestJudgesArePaidUnderTheCap(t *testing.T) {
	t.Parallel()
	var asked atomic.Int64
	// Each verdict is one token, and costs a dollar.
	judge := judgeOf(t, `,"usd_per_million_output":1000000,"output_tokens":1`, func(n int, right bool) clitest.Answer {
		asked.Add(1)
		return fair(n, right)
	})
	out, p := gradeSums(t, pupil(oneIn(99)), 20, "--grade judge --save-replies --max-usd 5.5 --json", judge)
	r := p.Results()
	if q := r.Cells[0].Quality; asked.Load() != 5 || q.Unjudged != 15 || q.Judges[0].USD != 5 || r.Run.Spend.USD != 5 {
		t.Errorf("the judge was asked %d times, for %+v: %+v", asked.Load(), r.Run.Spend, q)
	}
	p.Want(1, "holds only the judges", "could have passed --max-usd")

	clitest.Run(t, "grade", out, judge, "--max-usd", "7").Want(1, "Spent $7.00")
	clitest.Run(t, "grade", out, judge).Want(1, "Spent $20.00", "the same --out resumes it")
	wantShare(t, storedCell(t, out).Quality, "accuracy", 19, 20, 20)
	if asked.Load() != 5+7+20 {
		t.Errorf("in all, the judge was asked %d times", asked.Load())
	}
}

func TestAJudgeThatFailsAtItsWorkIsPaidToo(t *testing.T) {
	t.Parallel()
	var asked atomic.Int64
	url := clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/chat/completions" {
			http.NotFound(w, r)
			return
		}
		asked.Add(1)
		w.WriteHeader(http.StatusGatewayTimeout)
	}))
	judge := fmt.Sprintf(`--judge={"url":%q,"model":"j","usd_per_million_output":1000000,"output_tokens":1}`, url)
	_, p := gradeSums(t, pupil(oneIn(99)), 4, "--grade judge --max-usd 2.5 --json", judge)
	if spent := p.Results().Run.Spend; asked.Load() != 2 || spent.AssumedUSD != 2 {
		t.Errorf("the judge was asked %d times, for %+v", asked.Load(), spent)
	}
}

func TestAJudgeIsAskedWithoutTheFieldsThatItRefuses(t *testing.T) {
	t.Parallel()
	verdicts := clitest.Chat(func(string, gjson.Result) clitest.Answer { return fair(0, true) })
	judge := clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		for _, field := range []string{"max_tokens", "temperature"} {
			if gjson.GetBytes(body, field).Exists() {
				http.Error(w, `{"error":{"message":"Unsupported parameter: '`+field+`'"}}`, http.StatusBadRequest)
				return
			}
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		verdicts.ServeHTTP(w, r)
	}))
	out, p := gradeSums(t, pupil(oneIn(99)), 20, "--grade judge", `--judge={"url":"`+judge+`"}`)
	p.Want(0)
	wantShare(t, storedCell(t, out).Quality, "accuracy", 20, 20, 20)
}

func TestACapacityOfGarbledRepliesSaysSo(t *testing.T) {
	t.Parallel()
	broken := clitest.Chat(func(string, gjson.Result) clitest.Answer { return clitest.Answer{Text: "!!!!"} })
	url := clitest.Serve(t, broken)
	_, p := runInto(t, url, "--ignore-eos=false --requests 4 --search concurrency --slo e2e_p50=1m")
	p.Want(0, "not the capacity of a working model")
}

func TestWordErrorRateOfATranscription(t *testing.T) {
	t.Parallel()
	var lengths []time.Duration
	for n := range 8 {
		lengths = append(lengths, time.Duration(n+1)*time.Second)
	}
	folder := audiotest.Folder(t, lengths...)
	flags := "--api transcription --model m --requests 8 --answer-column text --save-replies --audio " + folder
	// It hears the first words of "one two three four five", whatever the clip.
	hearing := func(words int) string {
		return clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			fmt.Fprintf(w, `{"text":%q}`, strings.Join(strings.Fields("One, two, three, four, five.")[:words], " "))
		}))
	}
	_, p := runInto(t, hearing(5), flags)
	p.Want(2, `s.wav: no column "text"`)

	for _, length := range lengths {
		write(t, filepath.Join(folder, length.String()+".txt"), []byte("ONE TWO THREE FOR FIVE\r\n"))
	}
	base, p := runInto(t, hearing(5), flags+" --repeat 2 --slo word_error_rate=20%")
	p.Want(0, "word error rate")
	wantShare(t, storedCell(t, base).Quality, "word_error_rate", 16, 80, 8)
	if cell := storedCell(t, base); cell.HasWarning("cache_unknown") {
		t.Errorf("salted clips give %+v", cell.Warnings)
	}
	clitest.WantReplayable(t, base)
	clitest.Run(t, "report", base, "--format", "text").Want(0, "1 error in 5 words")

	next, p := runInto(t, hearing(3), flags+" --slo word_error_rate=20%")
	p.Want(3, "word_error_rate is 40%")
	clitest.Run(t, "compare", base, next, "--metric", "word_error_rate").Want(3, "+20.0 points")
}
