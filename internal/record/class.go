package record

import "strconv"

// A Class groups the failures that call for the same response. Code decides by class, never by a kind's spelling.
type Class int

// The classes of failure.
const (
	// Success is no failure.
	Success Class = iota
	// Stopped is a request that the run cut off. It is not the server's failure.
	Stopped
	// ClientLimit is the client's own want of file descriptors, ports or credentials.
	ClientLimit
	// Unreachable is a connection that could not be opened.
	Unreachable
	// Denied is a wrong key or address, which is wrong for every request: 401, 403 and 404.
	Denied
	// Rejected is a request that the server found wrong: any other 4xx, except those of Overloaded.
	Rejected
	// Overloaded is a refusal that comes with load: 408, 429 and 503.
	Overloaded
	// ServerFault is a failure that the server owned up to: any other 5xx, or an error inside a reply.
	ServerFault
	// BadReply is a reply that never came, broke off, or was not in the protocol.
	BadReply
)

// StatusKind returns the kind of error that an HTTP status is recorded as.
func StatusKind(status int) string { return "http_" + strconv.Itoa(status) }

// Classify returns the class of a kind of error. The status is the reply's, or 0 where none came.
func Classify(kind string, status int) Class {
	switch kind {
	case "":
		return Success
	case Cancelled:
		return Stopped
	case Files, Unsigned:
		return ClientLimit
	case Connect:
		return Unreachable
	case Server:
		return ServerFault
	}
	switch {
	case status == 401 || status == 403 || status == 404:
		return Denied
	case status == 408 || status == 429 || status == 503:
		return Overloaded
	case status >= 500:
		return ServerFault
	case status >= 400:
		return Rejected
	}
	return BadReply
}

// Class returns the class of the request's failure.
func (r *Record) Class() Class { return Classify(r.Error, r.Status) }
