// Package torchserve reads TorchServe's log, properties and keys, and talks to its management API.
package torchserve

import (
	"path/filepath"

	"github.com/inferbench/inferbench/internal/store"
)

// The metrics, as the log names them. Times are in milliseconds.
const (
	PredictionTime       = "PredictionTime" // of a batch
	HandlerTime          = "HandlerTime"    // of a batch
	QueueTime            = "QueueTime"      // of a request
	WorkerThreadTime     = "WorkerThreadTime"
	CPUUtilization       = "CPUUtilization"
	MemoryUtilization    = "MemoryUtilization"
	GPUUtilization       = "GPUUtilization"
	GPUMemoryUtilization = "GPUMemoryUtilization"
	GPUMemoryUsed        = "GPUMemoryUsed"
	Preprocess           = "ts_handler_preprocess"
	Inference            = "ts_handler_inference"
	Postprocess          = "ts_handler_postprocess"
)

var known = map[string]bool{
	PredictionTime: true, HandlerTime: true, QueueTime: true, WorkerThreadTime: true,
	CPUUtilization: true, MemoryUtilization: true,
	GPUUtilization: true, GPUMemoryUtilization: true, GPUMemoryUsed: true,
	Preprocess: true, Inference: true, Postprocess: true,
}

// EventsFile, in a cell's folder, holds the events of its measured part.
const EventsFile = "torchserve.jsonl"

// An Event is one value of a metric.
type Event struct {
	Repeat int     `json:"repeat,omitempty"`
	Name   string  `json:"name"`
	Value  float64 `json:"value"`
}

// Events are in the order of the log.
type Events []Event

// Values returns those of one metric.
func (events Events) Values(name string) []float64 {
	var values []float64
	for _, e := range events {
		if e.Name == name {
			values = append(values, e.Value)
		}
	}
	return values
}

// Measured returns the events of a finished cell's measured part, without its warm-up's.
// The error is fs.ErrNotExist where the cell did not run, or had no log to read.
func Measured(cellDir string) (Events, error) {
	var events Events
	err := store.ReadLog(filepath.Join(cellDir, EventsFile), func(e *Event) { events = append(events, *e) })
	return events, err
}
