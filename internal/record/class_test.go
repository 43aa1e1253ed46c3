package record

import "testing"

func TestClassOfAKind(t *testing.T) {
	for _, c := range []struct {
		kind   string
		status int
		want   Class
	}{
		{"", 200, Success},
		{Cancelled, 0, Stopped},
		{Cancelled, 500, Stopped},
		{Files, 0, ClientLimit},
		{Connect, 0, Unreachable},
		{Server, 200, ServerFault},
		{Timeout, 0, BadReply},
		{Timeout, 200, BadReply},
		{Connection, 0, BadReply},
		{Truncated, 200, BadReply},
		{Malformed, 200, BadReply},
	} {
		r := Record{Error: c.kind, Status: c.status}
		if r.Class() != c.want {
			t.Errorf("%q with the status %d has the class %v, want %v", c.kind, c.status, r.Class(), c.want)
		}
	}
}

func TestClassOfAStatus(t *testing.T) {
	for want, statuses := range map[Class][]int{
		Denied:      {401, 403, 404},
		Overloaded:  {408, 429, 503},
		Rejected:    {400, 402, 405, 413, 422, 499},
		ServerFault: {500, 502, 504},
		BadReply:    {301, 307, 399},
	} {
		for _, status := range statuses {
			got := Classify(StatusKind(status), status)
			if got != want {
				t.Errorf("%d has the class %v, want %v", status, got, want)
			}
		}
	}
	if StatusKind(429) != "http_429" {
		t.Errorf("429 is recorded as %q", StatusKind(429))
	}
}
