package load

import (
	"context"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/spend"
)

// A Transport carries requests to a server in one protocol. Any goroutine may call its methods.
type Transport interface {
	// Traits says what the engine must know of the server and the protocol.
	Traits() Traits
	// Prepare does as much of a request's work as can be done before its time.
	Prepare(api.Request) (Call, error)
	// Connect returns a connection to one copy of the server, from 0. It need not open it before the first call.
	// When ctx ends, a call in flight fails as cancelled.
	Connect(ctx context.Context, server int) Connection
}

// Traits describe a transport.
type Traits struct {
	// Copies is the number of copies of the server, at least 1.
	Copies int
	// Prompts and Generates say that requests have input tokens, and that replies have output tokens.
	Prompts, Generates bool
	// Streams says that output is asked for piece by piece, so that the pieces' times mean something.
	Streams bool
}

// A Call is a prepared request. It can be sent once, through the transport that prepared it.
type Call interface {
	// Size is about how many bytes of memory it holds.
	Size() int
	// Most returns the most tokens that it can be billed for.
	Most() spend.Tokens
}

// A Connection belongs to one worker, and carries one call at a time: Send, then Receive unless that failed,
// then Finish in any case.
type Connection interface {
	// Send sends a call, and waits for its reply to begin. The receipt is filled in even after a failure.
	Send(Call) (Receipt, *Failure)
	// Receive reads the reply to its end, and returns the stamp of its last bytes. It calls handle with the
	// events of each message that has any. They are valid until handle returns.
	Receive(handle func(Stamp, []api.Event)) (Stamp, *Failure)
	// RequestID returns the server's own name for the call, if its reply gave one.
	RequestID() string
	// Finish readies the connection for the next call. The time that it takes is the server's.
	Finish()
	// Close releases the connection.
	Close()
}

// A Receipt says how a call was sent.
type Receipt struct {
	Sent        time.Time     // the first write, on an open connection
	Connect     time.Duration // spent opening a connection first
	Reconnected bool          // the connection was stale, so the call went twice
	Lost        time.Duration // how long the first of the two took; it lies after Sent
	Status      int           // the reply's HTTP status, or 0
}

// A Stamp says when the bytes of one read reached this machine.
type Stamp struct {
	At     time.Time
	Lag    time.Duration // from At until the read; known only for kernel stamps
	Kernel bool
	Read   uint64 // numbers the reads of a connection: messages with equal numbers share a stamp
}

// A Failure is why a call failed. It is recorded, and does not stop the job.
type Failure struct {
	// Kind is one of record's kinds of error.
	Kind  string
	Class record.Class
	// Status, unless it is 0, is recorded in place of the reply's: throttling is a 429, however it was told.
	Status int
	// Message is short, and holds no secret.
	Message string
	// RetryAfter is how long the server asked the client to wait, or 0.
	RetryAfter time.Duration
	// TurnedAway says that no model can have worked on the call, so that it costs nothing.
	TurnedAway bool
}
