package plan

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
)

const aServer = "server: {url: h}\n"

func TestClassesTakeWhatStandsBesideTheMix(t *testing.T) {
	cell := onlyCell(t, `
server: {url: h, headers: {X-A: a, X-B: b}}
slo: {ttft_p99: 1s, tpot_p50: 9ms}
workload:
  ignore_eos: false
  output_tokens: 9
  extra_body: {o: {a: 1, b: 1}}
  mix:
    - {name: plain, weight: 3}
    - {name: Own, ignore_eos: true, output_tokens: 5, extra_body: {o: {b: 2}}, headers: {x-b: c}, slo: {ttft_p99: 2s}}`)
	var travelled Cell
	data, _ := json.Marshal(cell)
	if err := json.Unmarshal(data, &travelled); err != nil {
		t.Fatal(err)
	}
	for _, cell := range []Cell{cell, travelled} {
		var got []string
		for _, c := range cell.Classes() {
			w := c.Workload
			got = append(got, fmt.Sprintln(c.Share, w.IgnoreEOS, w.OutputTokens.Min, w.InputTokens.Min,
				w.ExtraBody, c.Server.Headers, cell.SLO.OfClass(c.Class)))
		}
		want := []string{
			"0.75 false 9 128 map[o:map[a:1 b:1]] map[X-A:a X-B:b] tpot_p50=9ms,ttft_p99=1s\n",
			"0.25 true 5 128 map[o:map[a:1 b:2]] map[X-A:a x-b:c] tpot_p50=9ms,ttft_p99=2s\n",
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
		if flags := strings.Join(cell.Flags(), " "); !strings.Contains(flags, `"ignore_eos":true`) {
			t.Errorf("the flags lose a key that is set back to its default: %s", flags)
		}
	}
}

func TestAFlagOverridesTheClassesOfAFile(t *testing.T) {
	p := mustRead(t, aServer+"workload: {mix: [{name: a, output_tokens: 5, slo: {ttft_p99: 1s}}]}")
	for name, value := range map[string]string{"output_tokens": "7", "slo": "e2e_p50=1s"} {
		if err := p.Set(Lookup(name), value); err != nil {
			t.Fatal(err)
		}
	}
	cell := mustExpand(t, p)[0]
	if cell.Classes()[0].Workload.OutputTokens != Fixed(7) || cell.SLO.String() != "e2e_p50=1s" {
		t.Errorf("got %q", cell.Flags())
	}
}

func TestMixesAreToldApartButNotByWhereTheirFilesWent(t *testing.T) {
	cells := mustExpand(t, mustRead(t, aServer+`
workload:
  - mix: [{name: a, dataset: /data/a.txt, tokenizer: /data/t.json}]
  - mix: [{name: a, dataset: /data/b.txt}]`))
	if len(cells) != 2 || cells[0].Name == cells[1].Name {
		t.Fatalf("the cells are %q", namesOf(cells))
	}
	moved := cells[0]
	for _, file := range moved.Files() {
		file.MoveTo("there")
	}
	if moved.Classes()[0].Workload.Dataset != "there" || cells[0].Mix[0].Dataset != "/data/a.txt" {
		t.Errorf("moved %+v, and left %+v", moved.Mix, cells[0].Mix)
	}
	if moved.Params().ID() != cells[0].Params().ID() || !slices.Equal(moved.Flags(), cells[0].Flags()) {
		t.Errorf("the moved cell is %q", moved.Flags())
	}
}

func TestBadMixes(t *testing.T) {
	for mix, want := range map[string]string{
		"[]":                                                      "needs at least one class",
		"[{name: a, weight: 0}]":                                  `weight: "0" is not a number from`,
		"[{name: a, weight: -1}]":                                 `weight: "-1" is not a number from`,
		"[{name: a}, {name: A}]":                                  "two classes are called A",
		"[{weight: 1}]":                                           "class 1 needs a name",
		"[{name: a/b}]":                                           "class 1 needs a name",
		"[{name: a, mix: []}]":                                    `unknown key "mix"`,
		"[{name: a, rate: 1}]":                                    "set for the whole cell, in load",
		"[{name: a, api: chat}]":                                  "set for the whole cell, in server",
		"[{name: a, trace: t}]":                                   "class a: a trace has its own times",
		"[{name: a, wieght: 1}]":                                  "did you mean weight?",
		"[{name: a, images: x}]}\nload: {duration: 1s":            "class a: images: are encoded before",
		"[{name: a, prompt_column: p}]":                           "class a: prompt_column: needs a dataset",
		"[{name: a, input_tokens: [1, 2]}]":                       "nothing in an item of a list is an axis",
		"[{name: a}, {name: b}]}\nload: {requests: 1":             "1 leave none for the class b",
		"[{name: a}]}\nslo: {b/ttft_p99: 1s":                      `no mix with a class "b"`,
		"[{name: a, slo: {ttft_p99: 1s}}]}\nload: {offline: true": "needs streamed replies",
	} {
		wantErrors(t, map[string]string{aServer + "workload: {mix: " + mix + "}": want})
	}
	const twins = "workload: [{mix: {name: a}}, {mix: {name: a, headers: {X: y}}}]"
	wantErrors(t, map[string]string{aServer + twins: "differ only in their headers"})
}
