package measure

import (
	"cmp"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/record"
)

// A Failure is the requests that failed in one way, with the status and the message of the first.
type Failure struct {
	ErrorKind
	Status int
}

func failureOf(r *record.Record) Failure {
	return Failure{
		ErrorKind: ErrorKind{Kind: r.Error, Message: r.Message},
		Status:    r.Status,
	}
}

// Class returns record.Success for the zero Failure.
func (f Failure) Class() record.Class { return record.Classify(f.Kind, f.Status) }

var fixes = map[string]string{
	record.Timeout:   "The server hangs or is overloaded: lower the load, or raise --timeout.",
	record.Connect:   "Check that the server is still running.",
	record.Malformed: "Check that --api names the protocol that the server speaks.",
	record.Unsigned:  "Renew the AWS credentials, or use ones that outlast the run.",
	record.Files:     "Raise the client's hard limit on open files (ulimit -Hn), or cap the load with --concurrency.",
}

// Fix suggests what to do about the failure.
func (f Failure) Fix() string {
	return cmp.Or(fixes[f.Kind], api.Advice(f.Status, f.Message), "See the server's log.")
}
