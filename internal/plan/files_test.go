package plan

import (
	"fmt"
	"slices"
	"testing"
)

func describeFiles(files []File) []string {
	var lines []string
	for _, f := range files {
		line := fmt.Sprintf("%s/%s=%s", f.Section, f.Key, *f.Name)
		if f.Upload {
			line += " upload"
		}
		if f.Required {
			line += " required"
		}
		if f.Input {
			line += " input"
		}
		lines = append(lines, line)
	}
	return lines
}

func TestFiles(t *testing.T) {
	for _, test := range []struct {
		plan string
		want []string
	}{
		{"server: {url: x, model: m.gguf}\nworkload: {images: synthetic, tokenizer: estimate}", nil},
		{"server: {url: x, ca_cert: c, api_key_file: k}\nworkload: {trace: t, tokenizer: a/b}\npricing: p", []string{
			"server/api_key_file=k required",
			"server/ca_cert=c upload required",
			"workload/tokenizer=a/b upload input",
			"workload/trace=t upload required input",
			"/pricing=p required",
		}},
		{"server: {url: x}\nworkload: {dataset: a, more_datasets: [b, c], images: i, tokenizer: t.json}", []string{
			"workload/tokenizer=t.json upload required input",
			"workload/dataset=a upload required input",
			"workload/more_datasets=b upload required input",
			"workload/more_datasets=c upload required input",
			"workload/images=i upload required input",
		}},
		{"server: {engine: llama.cpp, model: m.gguf, program: p}", []string{
			"server/model=m.gguf upload required input",
			"server/program=p input",
		}},
		{"server: {engine: torchserve, model: m.mar, torchserve: {properties: p}}\nworkload: {body: b}", []string{
			"server/model=m.mar upload input",
			"server/torchserve.properties=p upload required input",
			"workload/body=b upload required input",
		}},
		{"server: {url: x, model: m, torchserve: {key_file: k, metrics_log: l}}\nworkload: {body: b}", []string{
			"server/torchserve.key_file=k required",
			"server/torchserve.metrics_log=l required",
			"workload/body=b upload required input",
		}},
	} {
		cell := onlyCell(t, test.plan)
		if got := describeFiles(cell.Files()); !slices.Equal(got, test.want) {
			t.Errorf("%s\ngave %q\nwant %q", test.plan, got, test.want)
		}
	}
}

func TestMovingFilesKeepsTheIdentityAndOtherCells(t *testing.T) {
	original := onlyCell(t, "server: {url: x}\nworkload: {dataset: a, more_datasets: [b, c]}")
	id := original.Params().ID()
	moved := original
	for _, f := range moved.Files() {
		f.MoveTo("there/" + *f.Name)
	}
	if got := fmt.Sprint(moved.Workload.Dataset, moved.Workload.MoreDatasets); got != "there/a[there/b there/c]" {
		t.Errorf("the moved cell has %s", got)
	}
	w := original.Workload
	if w.Dataset != "a" || !slices.Equal(w.MoreDatasets, List{"b", "c"}) || original.Moved != nil {
		t.Errorf("the original has %s, %s and %v", w.Dataset, w.MoreDatasets, original.Moved)
	}
	if moved.Params().ID() != id {
		t.Errorf("the identity became %v", moved.Params())
	}
}
