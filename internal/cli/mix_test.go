package cli_test

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/measure"
)

// withAdapters returns a simulated engine that lists a base model and two adapters.
func withAdapters(t *testing.T) http.Handler {
	engine := clitest.Engine(t)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/models" {
			_, _ = io.WriteString(w, `{"data":[{"id":"base"},{"id":"sql"},{"id":"legal"}]}`)
			return
		}
		body, _ := io.ReadAll(r.Body)
		body, _ = sjson.SetBytes(body, "model", "sim")
		r.Body = io.NopCloser(bytes.NewReader(body))
		engine.ServeHTTP(w, r)
	})
}

const threeClasses = `
workload:
  output_tokens: 4
  extra_body: {temperature: 0}
  mix:
    - {name: chat, weight: 6, turns: 2, input_tokens: 20, slo: {ttft_p50: 1m}}
    - {name: sql, weight: 3, model: sql, output_tokens: 7, ignore_eos: false, extra_body: {priority: 1}}
    - {name: legal, model: legal, dataset: rows.txt, reuse_rows: true, headers: {X-Tenant: hush-hush}}
`

// mixPlan writes a plan beside the dataset that threeClasses names.
func mixPlan(t *testing.T, text string) string {
	path := clitest.File(t, "plan.yaml", text)
	write(t, filepath.Join(filepath.Dir(path), "rows.txt"), []byte("What is a tort?\nWho is a bailee?\n"))
	return path
}

func TestEachClassOfAMixIsSentAndMeasuredAsItself(t *testing.T) {
	t.Parallel()
	for _, load := range []string{"--concurrency 4", "--rate 400"} {
		server, url := spyOn(t, withAdapters(t))
		out := filepath.Join(t.TempDir(), "run")
		args := []string{"run", mixPlan(t, threeClasses), "--url", url, "--out", out}
		args = append(args, strings.Fields("--requests 48 --repeat 2 --warmup 0 --usd-per-hour 2 --json "+load)...)
		p := clitest.Command(t, args...)
		cell := cellsOf(t, p)[0]

		seen := map[string]int{}
		for i, body := range server.seen() {
			fields := gjson.Get(body, "[model,max_tokens,ignore_eos,priority,temperature]").Raw
			seen[fields+server.header(i).Get("X-Tenant")]++
		}
		clitest.WantSame(t, "what the server saw", seen, map[string]int{
			`["base",4,true,0]`: 72, `["sql",7,1,0]`: 18, `["legal",4,true,0]hush-hush`: 6,
		})

		var got string
		var rate, dollars float64
		for _, c := range cell.Classes {
			got += fmt.Sprintf("%s %d %t; ", c.Name, c.Requests.OK, c.SLO != nil)
			rate += *c.Throughput.Requests
			dollars += *c.Cost.Thousand * float64(c.Requests.OK)
		}
		if want := "chat 72 true; sql 18 false; legal 6 false; "; got != want {
			t.Errorf("the classes are %s, want %s", got, want)
		}
		sameRate := math.Abs(rate / *cell.Throughput.Requests - 1) < 1e-4
		if !sameRate || math.Abs(dollars/96 / *cell.Cost.Thousand - 1) > 1e-4 {
			t.Errorf("the classes add up to %v requests a second and $%v, but the cell has %v and %v",
				rate, dollars/96, *cell.Throughput.Requests, *cell.Cost.Thousand)
		}
		if chat := cell.Class("chat"); len(chat.Turns) != 2 || chat.Turns[1].OK != 36 {
			t.Errorf("a conversation left its class: %+v", chat.Turns)
		}
		clitest.WantReplayable(t, out)
		wantNothingHolds(t, out, "hush-hush")
	}
}

func wantNothingHolds(t *testing.T, dir, text string) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if strings.Contains(string(data), text) {
			t.Errorf("%s holds %q", path, text)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestAMixInEveryView(t *testing.T) {
	t.Parallel()
	url := clitest.Serve(t, withAdapters(t))
	measureTo := func(planFile string, flags ...string) (string, *clitest.Process) {
		out := filepath.Join(t.TempDir(), "run")
		args := []string{"run", planFile, "--url", url, "--out", out, "--requests", "32", "--concurrency", "4"}
		return out, clitest.Run(t, append(args, flags...)...)
	}
	planFile := mixPlan(t, threeClasses)
	out, p := measureTo(planFile)
	p.Want(0, "By class", "legal", "chat:6,sql:3,legal#")
	clitest.Run(t, "report", out, "--format", "md").Want(0, "By class", "| legal |")
	clitest.Run(t, "report", out, "--format", "csv").Want(0, ",class,", ",legal,")
	clitest.Run(t, "report", out, "--format", "html").Want(0, `"title":"By class"`)

	clitest.Run(t, "report", out, "--format", "md", "--slo", "sql/e2e_p50=1us,e2e_p50=1m").
		Want(0, "sql/e2e_p50 is", "missed")
	clitest.Run(t, "report", out, "--slo", "sq/e2e_p50=1s").Want(2, `no mix with a class "sq"`)
	clitest.Run(t, "run", planFile, "--url", url, "--dry-run").
		Want(0, "# class legal", "X-Tenant: REDACTED", `"priority":1`)

	// A copy of a class's file under another name is the same work, and other contents under its name are not.
	renamed := mixPlan(t, strings.Replace(threeClasses, "rows.txt", "./rows.txt", 1))
	same, _ := measureTo(renamed)
	clitest.Run(t, "compare", out, same).Want(4, "class=sql", "too few repeats")
	write(t, filepath.Join(filepath.Dir(planFile), "rows.txt"), []byte("Something else\n"))
	other, _ := measureTo(planFile)
	clitest.Run(t, "compare", out, other).Want(4, "the new run lacks this cell")
}

func TestOneClassSpoilsItsMix(t *testing.T) {
	t.Parallel()
	engine := withAdapters(t)
	url := clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if key := r.Header.Get("X-Key"); key != "" && r.URL.Path != "/tokenize" {
			http.Error(w, "no room for "+key, http.StatusTooManyRequests)
			return
		}
		engine.ServeHTTP(w, r)
	}))
	p := run(t, url, "--requests", "100", "--concurrency", "8", "--json", "--mix",
		`[{"name":"many","weight":99},{"name":"few","headers":{"X-Key":"${KEY}"}}]`).With("KEY=sesame-street").Wait()
	cell := p.Want(1).Results().Cells[0]
	if cell.Class("few").Verdict != measure.Invalid || cell.Class("many").Verdict == measure.Invalid {
		t.Errorf("the classes are %+v", cell.Classes)
	}
	p.Want(1, "class few: 1 of 1 requests failed")
	wantNothingHolds(t, p.Dir, "sesame-street")

	run(t, url, "--mix", `{"name":"a","model":"sqll"}`).Wait().Want(2, "class a:", `has no model "sqll"`)
}

func TestASearchOfAMixNamesTheClassThatMissed(t *testing.T) {
	t.Parallel()
	url := clitest.Serve(t, withAdapters(t))
	run(t, url, "--search", "concurrency", "--requests", "20", "--mix",
		`[{"name":"easy","slo":{"e2e_p50":"1m"}},{"name":"hard","slo":{"e2e_p50":"1us"}}]`).
		Wait().Want(3, "hard/e2e_p50 is")
}

func TestOneClassesNoteDoesNotHideAnothersSuspicion(t *testing.T) {
	const whole = `{"prompt":"What is a tort?"}` + "\n"
	const masked = `{"prompt":"masked","prompt_tokens":3000}` + "\n"
	args := []string{"run", "--url", clitest.Serve(t, clitest.Engine(t)), "--requests", "40", "--output-tokens", "2"}
	for i, rows := range []string{strings.Repeat(whole, 19) + masked, strings.Repeat(masked, 20)} {
		path := clitest.File(t, "rows.jsonl", rows)
		args = append(args, "--mix", fmt.Sprintf(`{"name":"c%d","dataset":%q}`, i, path))
	}
	clitest.Run(t, args...).Want(0, "note: text_missing", "suspect: text_missing", `"prompt_tokens"; class c1: `)
}
