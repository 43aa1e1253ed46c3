// Package results is the one type that a run ends in: results.json.
package results

import (
	"cmp"
	"slices"
	"time"

	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/spend"
	"github.com/inferbench/inferbench/internal/telemetry"
	"github.com/inferbench/inferbench/internal/witness"
)

// Schema is the version of the run folder's format.
const Schema = 1

// Method is the version of the way that requests are timed and counted. It goes up with any change that can give
// other figures for the same server. docs/metrics.md says what each version changed.
const Method = 2

// Results are a run's cells, in the order of its plan.
type Results struct {
	Schema   int      `json:"schema"`
	Run      Run      `json:"run"`
	Cells    []Cell   `json:"cells"`
	Searches []Search `json:"searches"`
	// QualityFalls is set once the run has ended.
	QualityFalls []QualityFall `json:"quality_falls,omitempty"`
	// Tuning is set in a run of inferbench tune.
	Tuning *Tuning `json:"tuning,omitempty"`
}

// A Run says when, where and with what the cells were measured.
type Run struct {
	// ID is in the tags of whatever the run launches.
	ID      string    `json:"id"`
	Version string    `json:"version"`
	Started time.Time `json:"started"`
	Label   string    `json:"label"`
	// Name is the plan's, and Plan its fingerprint: only the same one resumes the run.
	Name string `json:"name,omitempty"`
	Plan string `json:"plan"`
	// Inputs holds a digest of each file that the cells were measured on, by its key and name.
	Inputs map[string]string `json:"inputs,omitempty"`
	// Complete is false while the run goes on, and after it was cut short.
	Complete  bool   `json:"complete"`
	Simulated bool   `json:"simulated"`
	Hosts     []Host `json:"hosts"`
	// Spend is absent where no token had a price.
	Spend *Spend `json:"spend,omitempty"`
}

// A Spend is what a run's tokens have cost, in all its processes and with the cells that were measured again.
type Spend struct {
	spend.Account
	MaxUSD float64 `json:"max_usd,omitempty"`
	// Final is false while the run goes on, and after it was killed.
	Final bool `json:"final"`
}

// A Host is a machine that cells ran on.
type Host struct {
	Name string `json:"name"`
	telemetry.Hardware
	InstanceType string `json:"instance_type,omitempty"`
	// Done says that a remote host has finished all its cells.
	Done       bool     `json:"done,omitempty"`
	USDPerHour *float64 `json:"usd_per_hour"`
}

// A Cell is one row of results.
type Cell struct {
	Name   string      `json:"name"`
	ID     string      `json:"id"`
	Params plan.Params `json:"params"`
	// Inputs holds a digest of each file that Params names, by the parameter.
	Inputs map[string]string `json:"inputs,omitempty"`
	// AlignedID is the ID of Params where archive.Align has renamed a file in them.
	AlignedID string `json:"-"`

	// Method is the version of the method that measured it. Earlier releases did not store it: see MethodVersion.
	Method int `json:"method,omitempty"`
	// Tokenizer is what counted the prompts' tokens: the one named, "server" or "estimate".
	Tokenizer string `json:"tokenizer,omitempty"`
	// Index is its place in the plan, which a search's probes share.
	Index int `json:"index"`
	// Host names one of the run's hosts.
	Host string `json:"host"`
	// Server is what is known of the engine.
	Server Server `json:"server"`
	// Dir holds the cell's records, relative to the run folder.
	Dir     string    `json:"dir"`
	Started time.Time `json:"started"`
	Salt    string    `json:"salt"`
	// Flags are the arguments of 'inferbench run' that measure the cell again.
	Flags []string `json:"flags"`
	// FromRun is set only in a report of many runs. It names the cell's own, if that is not the latest.
	FromRun string `json:"from_run,omitempty"`
	// Finished is false for a cell that was cut short or never run, which a resumed run does again.
	Finished bool `json:"finished"`
	// Interleaved is set if the cell's repeats took turns with those of other cells.
	Interleaved Interleaving `json:"interleaved,omitzero"`
	measure.Result
	Shards               *Shards           `json:"shards,omitempty"`
	Cost                 cost.Cost         `json:"cost"`
	Telemetry            telemetry.Summary `json:"telemetry"`
	JoulesPerOutputToken *float64          `json:"joules_per_output_token"`
	// SpentUSD is what its tokens cost, with those of its warm-ups and trial requests.
	SpentUSD float64 `json:"spent_usd,omitempty"`
	// Account is what the server itself says of the cell, where it says anything.
	Account *witness.Account `json:"server_account,omitempty"`
}

// Speculation returns how well the server's speculative decoding guessed, or nil where it does not say.
func (c *Cell) Speculation() *witness.Speculation {
	if c.Account == nil {
		return nil
	}
	return c.Account.Speculation
}

// MatchID is the same for the cells of aligned runs that did the same work.
func (c *Cell) MatchID() string { return cmp.Or(c.AlignedID, c.ID) }

// MethodVersion returns the version of the method that measured the cell. One that names none is of the first.
func (c *Cell) MethodVersion() int { return max(1, c.Method) }

// An Interleaving is a set of cells whose repeats took turns. Within one, repeats of the same number were measured
// together. Cells that are measured again form a new one.
type Interleaving struct {
	ID    string `json:"id"`
	Cells int    `json:"cells"`
}

// Simulated reports whether the cell measured inferbench's own simulated engine, which gives that as its version.
func (c *Cell) Simulated() bool {
	return c.Params["engine"] == "sim" || c.Server.Version == "simulated"
}

// MarkSimulated marks the run if any of its cells has turned out to be simulated.
func (r *Results) MarkSimulated() {
	r.Run.Simulated = r.Run.Simulated || slices.ContainsFunc(r.Cells, func(c Cell) bool { return c.Simulated() })
}

// IsProbe reports whether the cell is one step of a search.
func (c *Cell) IsProbe() bool { return c.Params["probe"] != nil }

// HasWarning reports whether the cell has a warning with any of the codes.
func (c *Cell) HasWarning(codes ...string) bool {
	return slices.ContainsFunc(c.Warnings, func(w measure.Warning) bool { return slices.Contains(codes, w.Code) })
}

// FailedWith reports whether any measured request failed with that kind of error.
func (c *Cell) FailedWith(kind string) bool {
	return slices.ContainsFunc(c.Errors, func(e measure.ErrorKind) bool { return e.Kind == kind })
}

// Shards are the machines that shared a cell's load.
type Shards struct {
	Count int `json:"count"`
	// SkewMS is the most that their starts can have differed by.
	SkewMS float64 `json:"skew_ms"`
}

// A Server is the engine that a cell measured.
type Server struct {
	Version string `json:"version,omitempty"`
	// Command and StartupS are known for a server that inferbench started.
	Command  []string `json:"command,omitempty"`
	StartupS *float64 `json:"startup_s,omitempty"`
}

// A Search is the outcome of a capacity search.
type Search struct {
	Index  int         `json:"index"`
	Name   string      `json:"name"`
	ID     string      `json:"id"`
	Params plan.Params `json:"params"`
	Key    string      `json:"key"` // rate or concurrency
	// Unit is that of every load below. Earlier releases did not store it: see LoadUnit.
	Unit string `json:"unit,omitempty"`
	// Capacity is the highest load shown to meet the SLO, and Cell the ID of its last probe that did. Null is none.
	Capacity *float64 `json:"capacity"`
	Cell     string   `json:"cell"`
	// Interval says where the true capacity lies. Earlier releases did not store it.
	Interval *Interval `json:"interval,omitempty"`
	// RequestsPerS is the capacity of a rate search in requests a second, whatever its unit: see RequestRate.
	RequestsPerS *float64 `json:"requests_per_s,omitempty"`
	// Above closes the bracket: the lowest load known to be too much. Null is none up to the search's limit.
	Above *float64 `json:"above"`
	// Saturated says that Above was not tried, but is all that the server completed under a higher rate.
	Saturated bool     `json:"saturated"`
	Probes    []string `json:"probes"`
	// Implied says that the probes were run for another SLO, and have only been judged by this one.
	Implied bool `json:"implied,omitempty"`
	// Unconfirmed says that Capacity met the SLO only once, or on too few requests to show that it holds.
	Unconfirmed bool `json:"unconfirmed,omitempty"`
	// Advice says what would narrow an interval that is wide.
	Advice string `json:"advice,omitempty"`
	// Problem says why a search has no answer at all.
	Problem string `json:"problem,omitempty"`
	// FromRun is as for a cell.
	FromRun string `json:"from_run,omitempty"`
	// Inputs and AlignedID are as in a Cell.
	Inputs    map[string]string `json:"inputs,omitempty"`
	AlignedID string            `json:"-"`
}

// MatchID is the same for the searches of aligned runs that did the same work.
func (s *Search) MatchID() string { return cmp.Or(s.AlignedID, s.ID) }

// New returns the results of a run that has no cell yet.
func New(run Run) *Results {
	return &Results{Schema: Schema, Run: run, Cells: []Cell{}, Searches: []Search{}}
}

// Reprice works the costs out again: at an hourly price, else a list's, else the one that each cell had.
// A target of 0 keeps each cell's own. It returns the hosts that got no new price.
func (r *Results) Reprice(list cost.List, perHour, target float64) (unlisted []string) {
	for i := range r.Cells {
		c := &r.Cells[i]
		listed := list.Find(c.Host, r.Host(c.Host).InstanceType, c.Params.Text("model"))
		price := cmp.Or(cost.Price{PerHour: perHour}, listed)
		if price == (cost.Price{}) {
			price = c.Cost.Price
			unlisted = append(unlisted, c.Host)
		}
		c.reprice(price, list, cmp.Or(target, c.Cost.TargetRate))
		for j, h := range r.Run.Hosts {
			if h.Name == c.Host && price.PerHour > 0 {
				r.Run.Hosts[j].USDPerHour = &price.PerHour
			}
		}
	}
	r.PriceProbes()
	return unlisted
}

// Host returns the host of that name, as far as it is known.
func (r *Results) Host(name string) Host {
	if i := slices.IndexFunc(r.Run.Hosts, func(h Host) bool { return h.Name == name }); i >= 0 {
		return r.Run.Hosts[i]
	}
	return Host{Name: name}
}
