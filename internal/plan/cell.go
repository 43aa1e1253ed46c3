// Package plan is the description of a benchmark: it parses and validates a
// plan, and expands it into cells. It knows nothing of running them.
//
// The struct tags of Cell are the one definition of the plan's keys, and of the
// flags of the same names:
//
//	key      the key's name
//	in       the section that it stands in, where its field lies outside that section's struct
//	as       its name among all keys, where that one is not unique
//	help     what it means, unless its type says that
//	default  its value when it is left out
//	flag     the flag's name, where it is not the key's; "-" for none
//	is       "setting": not part of a cell's identity, and so never an axis
//	         "shown": among a cell's parameters even at its default
//	         "path": a file, relative to the plan
//	         "relative": likewise, but it is for a host and not for a cell, so Cell.Files leaves it out
//	         "address": a URL, which is stored with a ${VAR} for each secret in its user, password and query
//	         "query": likewise, a path that may end in a query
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

import "github.com/inferbench/inferbench/internal/spend"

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
	// ExcludedAt lists what exclude says of "all" GPUs and "max" copies.
	// If they turn out to be one of these, the cell is left out.
	ExcludedAt []Footprint
	// Moved holds, by key, the paths that the plan gave for files that have been moved.
	// The cell's identity keeps those paths.
	Moved map[string]any
	// IgnoreEOSGiven says that the user set that key, even if only to its default.
	IgnoreEOSGiven bool
	// TokenPrice is what the server charges, by the plan or its pricing file. A run sets it.
	TokenPrice spend.Price
	// ClassPrices are those of the classes whose own models the pricing file lists.
	ClassPrices map[string]spend.Price `json:",omitempty"`
	// Digests holds, by key, a digest of the files that the cell's parameters name, once a run has read them.
	Digests map[string]string `json:",omitempty"`
	// Tuning is set if the cell stands for many settings of its server, of which tune is to find the best.
	Tuning *Tuning `json:",omitempty"`

	Host     Host     `key:"hosts" help:"the machines to run on (default: this one)"`
	Server   Server   `key:"server" help:"the server to measure"`
	Workload Workload `key:"workload" help:"what to send"`
	Mix      []Class  `key:"mix" in:"workload" help:"classes of traffic that share the load, each with a name, a weight, and its own model, headers, slo and workload keys"`
	Load     Load     `key:"load" help:"how hard to push"`

	PlanName      string  `key:"name" as:"plan_name" flag:"-" is:"setting" help:"the plan's name, for its report"`
	Title         string  `key:"title" flag:"-" is:"single" help:"a name for the document's cells, in place of one made from their values"`
	Unsupported   string  `key:"unsupported" flag:"-" is:"setting" help:"why the document's cells can be listed but not run; they then need no server"`
	Telemetry     bool    `key:"telemetry" default:"true" is:"setting" help:"sample the host, its GPUs and the server's /metrics through each cell"`
	Pricing       string  `key:"pricing" is:"setting,path" help:"a file of hourly prices by host or instance type, or FMBench's pricing.yml"`
	PriceSource   string  `key:"price_source" flag:"-" is:"setting" help:"where the document's own prices are from, for the results"`
	PriceDate     string  `key:"price_date" flag:"-" is:"setting" help:"when those prices held"`
	TargetRate    float64 `key:"target_rate" min:"0.000001" max:"1000000000" is:"setting" help:"work out the machines and dollars for this many requests a second"`
	MaxUSD        float64 `key:"max_usd" min:"0.01" max:"1000000000" is:"setting" help:"spend no more than this in all, on machines that are launched and on tokens that have a price"`
	ParallelHosts int     `key:"parallel_hosts" default:"8" min:"1" max:"1000" is:"setting" help:"how many remote hosts work at once"`
	RemoteBinary  List    `key:"remote_binary" is:"setting,relative" help:"an inferbench for remote hosts of another OS or architecture (default: one that lies beside ours)"`
	Repeat        int     `key:"repeat" default:"1" min:"1" max:"1000" is:"setting" help:"run each cell this many times, each with fresh prompts"`
	Interleave    bool    `key:"interleave" is:"setting" help:"alternate the cells' repeats in balanced order, for 'compare --between'"`
	Seed          int     `key:"seed" default:"0" min:"0" help:"fixes lengths, order and arrival times"`
	Salt          string  `key:"salt" is:"setting" help:"fix the salt that starts each prompt, or turn it off with 'off' (default: fresh for each run)"`
	SaveReplies   bool    `key:"save_replies" is:"setting" help:"keep each request's prompt, reply, reasoning and tool calls in its cell's replies.jsonl"`
	Judges        []Judge `key:"judges" flag:"judge" is:"setting" help:"a model that grades replies, as JSON with its url, and perhaps its model, api and api_key_env; with several, the majority decides"`
	SLO           SLO     `key:"slo" is:"setting"`
}

// SaltOff is the Salt that leaves prompts as they are.
const SaltOff = "off"
