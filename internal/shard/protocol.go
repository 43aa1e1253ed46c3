// Package shard spreads a cell's load over several machines. The operator's process runs the cell as usual, with a
// Group as its site. For each repeat the group starts a worker on every machine, and merges their records.
//
// A worker reads one order as JSON, and then a word a line. It writes one message a line, and after the last of those
// its records. They wait on its disk until then, so that a slow way back cannot hold up the load.
package shard

import (
	"time"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/spend"
	"github.com/inferbench/inferbench/internal/telemetry"
	"github.com/inferbench/inferbench/internal/trial"
)

// Word is the program's first argument when it is a worker. A folder to work in follows.
const Word = "__shard"

// The operator's words. A worker that hears none for silenceLimit stops, since its load would be nobody's.
const (
	wordGo       = "go"
	wordStop     = "stop"
	wordStay     = "stay"
	silenceLimit = time.Minute
)

// A task is what a worker is started for.
type task string

const (
	// describe asks who the server is. Only the cluster may be able to reach it.
	describe task = "describe"
	// hold opens the server for a cell, and closes it when it is told to stop.
	hold task = "hold"
	// try sends the trial requests, whose findings every shard then follows.
	try task = "try"
	// send sends one share of a repeat.
	send task = "send"
)

type order struct {
	Task task
	Cell plan.Cell
	Env  map[string]string
	// FinishedFlag is a file that is there while the worker's machine is idle.
	FinishedFlag string

	// The rest is for send and try.
	Index, Of int
	Repeat    trial.Repeat
	Allowance spend.Allowance
	// Tokenizer is the one that every shard must use, or their prompts would differ.
	Tokenizer string
}

// A message is one line from a worker. One of its parts is set.
type message struct {
	Info     *Info              `json:",omitempty"`
	Adjusted *trial.Adjustments `json:",omitempty"`
	// Ready says that the worker waits for the next word.
	Ready bool `json:",omitempty"`
	// Unusable says why the server could not be opened.
	Unusable string            `json:",omitempty"`
	Note     string            `json:",omitempty"`
	Started  bool              `json:",omitempty"`
	Status   *trial.Status     `json:",omitempty"`
	Sample   *telemetry.Sample `json:",omitempty"`
	// Outcome is the last message, and Records the number of lines that follow it.
	Outcome *record.Outcome `json:",omitempty"`
	Records int             `json:",omitempty"`
}

// Info is what a worker has learnt of the server, and of its own machine.
type Info struct {
	Model, Version, Tokenizer string
	Hardware                  telemetry.Hardware
}

// A recordLine is a record on its way to the operator, with any reply that the operator is to grade or save.
type recordLine struct {
	*record.Record
	Reply *record.Reply `json:"reply,omitempty"`
}
