package trial

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/hub"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
	"github.com/inferbench/inferbench/internal/target"
	"github.com/inferbench/inferbench/internal/tokenizer"
	"github.com/inferbench/inferbench/internal/workload"
)

// Workloads opens each tokenizer and each workload once, for all the cells that use it.
type Workloads struct {
	hub        *hub.Client
	tokenizers map[string]*tokenCounter
	opened     map[string]*workload.Workload
}

// A Workload is what one cell sends from.
type Workload struct {
	*workload.Workload
	tokenizer *tokenCounter
	classes   []class // of a mix
}

// Tokenizer names what counts the workload's tokens: the tokenizer that the cell names, "server" or "estimate".
func (w Workload) Tokenizer() string {
	names := []string{w.tokenizer.name}
	for _, c := range w.classes {
		if !slices.Contains(names, c.tokenizer.name) {
			names = append(names, c.tokenizer.name)
		}
	}
	return strings.Join(names, ", ")
}

// Findings returns the workload's notes, for a cell whose requests name that model unless their rows name another.
func (w Workload) Findings(model string) []results.Finding {
	var findings []results.Finding
	for _, note := range w.Notes(model) {
		warning := measure.Warning{Code: note.Code, Verdict: measure.Valid, Message: note.Message, Fix: note.Fix}
		if note.Suspect {
			warning.Verdict = measure.Suspect
		}
		findings = addFinding(findings, warning)
	}
	return findings
}

// addFinding joins a warning to any of the same code and verdict, such as another class's, since a cell keeps only
// one of each.
func addFinding(findings []results.Finding, warning measure.Warning) []results.Finding {
	for i := range findings {
		same := &findings[i].Warning
		if same.Code != warning.Code || same.Verdict != warning.Verdict {
			continue
		}
		same.Message += "; " + warning.Message
		if !strings.Contains(same.Fix, warning.Fix) {
			same.Fix += " " + warning.Fix
		}
		return findings
	}
	return append(findings, results.Finding{Warning: warning})
}

// A tokenCounter is one way to count tokens.
type tokenCounter struct {
	name       string
	vocabulary *workload.Vocabulary
	countReply func(string) int // nil where counting would burden the server
	server     *serverCounter   // nil unless the server counts
}

var (
	byEstimate = &tokenCounter{name: plan.Estimate, vocabulary: workload.Guess()}
	byWords    = &tokenCounter{name: plan.Words, vocabulary: workload.GuessByWords()}
)

// NewWorkloads shows downloads to the watcher.
func NewWorkloads(watcher Watcher) *Workloads {
	client := hub.FromEnv()
	client.Progress = func(name string, done, total int64) { watcher.Prepare("Downloading "+name, done, total) }
	return &Workloads{hub: client, tokenizers: map[string]*tokenCounter{}, opened: map[string]*workload.Workload{}}
}

// Close releases every workload's temporary files.
func (all *Workloads) Close() {
	for _, w := range all.opened {
		w.Close()
	}
}

// Open returns a cell's workload. If server is nil, the server's tokenizer is not asked.
func (all *Workloads) Open(ctx context.Context, cell plan.Cell, server *target.Client) (Workload, error) {
	if cell.Mix != nil {
		return all.openMix(ctx, cell, server)
	}
	counter, err := all.counter(ctx, cell, server)
	if err != nil {
		return Workload{}, err
	}
	spec := workload.SpecOf(cell)
	if server != nil && len(server.Listed()) > 1 && spec.Dataset+spec.Trace != "" {
		spec.Models = server.Listed()
	}
	key := fmt.Sprintf("%p %#v", counter, spec)
	if all.opened[key] == nil {
		w, err := workload.Open(ctx, spec, counter.vocabulary, all.hub)
		if err != nil {
			return Workload{}, err
		}
		all.opened[key] = w
	}
	return Workload{Workload: all.opened[key], tokenizer: counter}, nil
}

func (all *Workloads) counter(ctx context.Context, cell plan.Cell, server *target.Client) (*tokenCounter, error) {
	name := cell.Workload.Tokenizer
	protocol := api.Lookup(cell.Server.API)
	switch {
	case name == plan.Estimate, name == "" && server == nil, !protocol.Prompts, protocol.Transcribes:
		return byEstimate, nil
	case name == plan.Words:
		return byWords, nil
	case name == "":
		return all.serversCounter(ctx, cell.Server, server), ctx.Err()
	}
	key := fmt.Sprintf("%q %q", cell.Dir, name)
	if all.tokenizers[key] == nil {
		counter, err := all.loadTokenizer(ctx, cell.Path(name), name)
		if err != nil {
			return nil, fmt.Errorf("the tokenizer %s: %w", name, err)
		}
		all.tokenizers[key] = counter
	}
	return all.tokenizers[key], nil
}

// serversCounter falls back on an estimate if the server cannot count.
func (all *Workloads) serversCounter(ctx context.Context, s plan.Server, client *target.Client) *tokenCounter {
	key := fmt.Sprintf("%q", []string{s.URL, s.Engine, s.Command, s.Image, s.Model})
	if known := all.tokenizers[key]; known != nil {
		if known.server != nil {
			known.server.client = client // The same model may have been started again, at another port.
		}
		return known
	}
	counter := byEstimate
	server := &serverCounter{ctx, client}
	if vocabulary, err := workload.Learn(server); err == nil {
		counter = &tokenCounter{name: "server", vocabulary: vocabulary, server: server}
	}
	all.tokenizers[key] = counter
	return counter
}

// loadTokenizer takes a name as a path if there is such a file, or if it could not be a model's id.
func (all *Workloads) loadTokenizer(ctx context.Context, path, name string) (*tokenCounter, error) {
	_, err := os.Stat(path)
	if err != nil && couldBeModelID(name) {
		path, err = all.hub.ModelFile(ctx, name, "tokenizer.json")
	}
	if err != nil {
		return nil, err
	}
	loaded, err := tokenizer.Load(path)
	if err != nil {
		return nil, fmt.Errorf("%w\nLeave --tokenizer out to use the server's own", err)
	}
	vocabulary, err := workload.Learn(loaded)
	countReply := func(text string) int { return len(loaded.Encode(text)) }
	return &tokenCounter{name: name, vocabulary: vocabulary, countReply: countReply}, err
}

func couldBeModelID(name string) bool {
	return !filepath.IsAbs(name) && strings.Count(name, "/") <= 1 && name[0] != '.' && filepath.Ext(name) != ".json"
}

// A serverCounter has the server count.
type serverCounter struct {
	ctx    context.Context
	client *target.Client
}

func (c *serverCounter) Count(text string) (int, error) {
	count, err := api.CountTokens(c.ctx, c.client.Ask, c.client.Model(), text)
	if err != nil {
		return 0, fmt.Errorf("count tokens at %s%s: %w", c.client, api.TokenizePath, err)
	}
	return count, nil
}
