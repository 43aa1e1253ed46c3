// Package plan is the description of a benchmark: it parses and validates a
// plan, and expands it into cells. It knows nothing of running them.
//
// The struct tags of Cell are the one definition of the plan's keys, and of the
// flags of the same names:
//
//	key      the key's name
//	as       its name among all keys, where that one is not unique
//	help     what it means, unless its type says that
//	default  its value when it is left out
//	flag     the flag's name, where it is not the key's; "-" for none
//	is       "setting": not part of a cell's identity, and so never an axis
//	         "shown": among a cell's parameters even at its default
//	         "path": a file, relative to the plan
//	         "address": a URL, which is stored without its user, password and query
//	         "workdir": starts a process, which works in the plan's folder
//	         "single": part of the identity, but never an axis
//	         "axis": a setting that may be an axis all the same
//	         "naming": each value of a list makes a host with a name of its own
//	         "optional": a time that may be 0
//	min, max the bounds of a number
//	of       the words allowed
//	file     what Cell.Files says of a path, or of another key that may name a file:
//	         "upload": a remote host needs a copy
//	         "input": its contents are an input of the measurement
//	         "optional": it may name something other than a file
//	         "managed": it names a file only if inferbench starts the server
//	suffix   the ending that shows an optional value to be a file
//	except   the values that never name a file
//
// A key's type is a bool, int, float64, string or time.Duration, a type that implements
// the interface value, or a slice of structs whose fields have these same tags.
package plan

import (
	"cmp"
	"math"
	"time"
)

// A Cell is one combination of a plan's values: what one row of results measures.
type Cell struct {
	// Name tells the cell from the others of its plan.
	Name string
	// Dir is the folder that the cell's paths are relative to.
	Dir string
	// Probe numbers the cells of a capacity search, from 1.
	Probe int
	// severalHosts says that the host is one of a list, until it has been named.
	severalHosts bool
	// Index is the cell's place in its run.
	Index int
	// ExcludedAt are the numbers that "all" GPUs and "max" copies may not turn out to be, or the plan leaves the cell out.
	ExcludedAt []Footprint
	// Moved holds, by key, the paths that the plan gave for files that are now somewhere else. The identity keeps those.
	Moved map[string]any

	Host     Host     `key:"hosts" help:"the machines to run on (default: this one)"`
	Server   Server   `key:"server" help:"the server to measure"`
	Workload Workload `key:"workload" help:"what to send"`
	Load     Load     `key:"load" help:"how hard to push"`

	PlanName      string  `key:"name" as:"plan_name" flag:"-" is:"setting" help:"the plan's name, for its report"`
	Title         string  `key:"title" flag:"-" is:"single" help:"a name for the document's cells, in place of one made from their values"`
	Unsupported   string  `key:"unsupported" flag:"-" is:"setting" help:"why the document's cells can be listed but not run; they then need no server"`
	Telemetry     bool    `key:"telemetry" default:"true" is:"setting" help:"sample the host, its GPUs and the server's /metrics through each cell"`
	Pricing       string  `key:"pricing" is:"setting,path" help:"a file of hourly prices by host or instance type, or FMBench's pricing.yml"`
	TargetRate    float64 `key:"target_rate" min:"0.000001" max:"1000000000" is:"setting" help:"work out the machines and dollars for this many requests a second"`
	MaxUSD        float64 `key:"max_usd" min:"0.01" max:"1000000000" is:"setting" help:"refuse to launch machines that could cost more than this in all"`
	ParallelHosts int     `key:"parallel_hosts" default:"8" min:"1" max:"1000" is:"setting" help:"how many remote hosts work at once"`
	RemoteBinary  List    `key:"remote_binary" is:"setting" help:"an inferbench for remote hosts of another OS or architecture (default: one that lies beside ours)"`
	Repeat        int     `key:"repeat" default:"1" min:"1" max:"1000" is:"setting" help:"run each cell this many times, each with fresh prompts"`
	Seed          int     `key:"seed" default:"0" min:"0" help:"fixes lengths, order and arrival times"`
	Salt          string  `key:"salt" is:"setting" help:"fix the salt that starts each prompt, or turn it off with 'off' (default: fresh for each run)"`
	SLO           SLO     `key:"slo" is:"setting"`
}

// SaltOff is the Salt that leaves prompts as they are.
const SaltOff = "off"

// Load says when to send.
type Load struct {
	Concurrency int           `key:"concurrency" min:"1" max:"1000000" help:"requests kept in flight; with a rate, their cap (default 1)"`
	Rate        Rate          `key:"rate" help:"requests a second, whether or not earlier ones have ended; inf sends all at once"`
	Arrival     string        `key:"arrival" default:"poisson" of:"poisson even" help:"how a rate's requests are spaced"`
	Burstiness  float64       `key:"burstiness" default:"1" min:"0.001" max:"1000" help:"the shape of gamma-distributed gaps: 1 is Poisson, less is burstier"`
	RampTo      float64       `key:"ramp_to" min:"0.000001" max:"1000000" help:"move the rate to this over the cell"`
	Ramp        string        `key:"ramp" default:"linear" of:"linear exponential" help:"the ramp's shape"`
	Speed       float64       `key:"speed" default:"1" min:"0.000001" max:"1000000" help:"replay a trace this many times as fast"`
	Requests    int           `key:"requests" min:"1" max:"10000000000" help:"stop after this many measured requests"`
	Duration    time.Duration `key:"duration" help:"stop sending after this time (default 30s without requests)"`
	Warmup      Warmup        `key:"warmup" help:"unmeasured requests first: a count, or a time (default: one a slot, or a second's worth of a rate)"`
	Timeout     time.Duration `key:"timeout" default:"10m" is:"setting" help:"fail a request that takes longer"`

	Shards    int     `key:"shards" min:"1" max:"10000" is:"setting" help:"spread the load over this many pods of a kubernetes host"`
	Offline   bool    `key:"offline" help:"drain a saturated server: all requests at once, unstreamed (default 1000 of them)"`
	Search    string  `key:"search" of:"rate concurrency" help:"find the highest load that meets the SLO, starting from the one given"`
	SearchMax float64 `key:"search_max" default:"10000" min:"0.01" max:"1000000" is:"setting" help:"the highest load that a search tries"`

	// Replay says that the workload's trace gives the due times.
	Replay bool
}

// DefaultLength is a prompt's or a reply's length in tokens where nothing gives one.
const DefaultLength = 128

// Scheduled reports whether the loop is open: requests have due times.
func (l Load) Scheduled() bool { return l.Rate > 0 || l.Replay }

// Paced reports whether those due times are spread out, and not all at once.
func (l Load) Paced() bool { return l.Scheduled() && !math.IsInf(float64(l.Rate), 1) }

// Burst reports whether every request is in flight at once.
func (l Load) Burst() bool { return l.Scheduled() && !l.Paced() && l.Concurrency == 0 }

// Level reports whether the offered rate is meant to stay the same through the cell.
func (l Load) Level() bool { return l.Paced() && l.RampTo == 0 && !l.Replay }

// Warm returns the warm-up, with its default worked out.
func (l Load) Warm() Warmup {
	switch {
	case l.Warmup.Given:
		return l.Warmup
	case l.Replay:
		return Warmup{}
	case l.Paced():
		return Warmup{Requests: min(int(math.Ceil(float64(l.Rate))), cmp.Or(l.Concurrency, math.MaxInt))}
	}
	return Warmup{Requests: l.Concurrency}
}

// Time returns about how long the cell will send for, if that is known beforehand.
func (c Cell) Time() (d time.Duration, known bool) {
	l := c.Load
	byRate := func(requests int, rate float64) time.Duration {
		return time.Duration(min(float64(requests)/rate, 1e6) * 1e9)
	}
	if d = l.Duration; l.Level() && l.Requests > 0 {
		byCount := byRate(l.Requests/c.Workload.Turns, float64(l.Rate))
		d = min(cmp.Or(d, byCount), byCount)
	}
	warmup := l.Warm().Duration
	if l.Paced() && !l.Replay {
		warmup += byRate(l.Warm().Requests, float64(l.Rate))
	}
	return (d + warmup) * time.Duration(c.Repeat), d > 0 && l.Search+c.Unsupported == ""
}
