package load_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/record"
)

// A main agent starts two sub-agents after its second request, and its third waits for both. The first sub-agent's
// times count from its own start, and the second's from the session's. A reply's length says which request it is.
const wekaTrace = `{"id":"a","block_size":16,"requests":[
	{"type":"s","t":0,"in":32,"out":1,"hash_ids":[1,2],"api_time":1},
	{"type":"s","t":3,"in":48,"out":2,"hash_ids":[1,2,3],"api_time":1,"think_time":2},
	{"type":"subagent","t":4.5,"requests":[
		{"type":"s","t":0,"in":16,"out":3,"hash_ids":[7],"api_time":1},
		{"type":"s","t":1.25,"in":32,"out":4,"hash_ids":[7,8],"api_time":1,"think_time":0.25}]},
	{"type":"subagent","t":5,"requests":[
		{"type":"s","t":5,"in":16,"out":20,"hash_ids":[9],"api_time":1}]},
	{"type":"s","t":7.5,"in":64,"out":5,"hash_ids":[1,2,3,4],"api_time":1,"think_time":3.5}]}
`

// tenthEach takes 100 ms for each token that is asked for, which is not what the recording took.
func tenthEach(c *call) {
	tokens := int(c.body["max_tokens"].(float64))
	for i := range tokens {
		c.at(time.Duration(i+1)*100*ms, delta(word))
	}
	c.end(tokens)
}

func tryWEKA(t *testing.T, sessions int, serve func(*call)) trial {
	path := filepath.Join(t.TempDir(), "weka.jsonl")
	if err := os.WriteFile(path, []byte(strings.Repeat(wekaTrace, sessions)), 0o600); err != nil {
		t.Fatal(err)
	}
	given := flags{"dataset": path, "output_tokens": "", "concurrency": "1", "requests": fmt.Sprint(6 * sessions)}
	return try(t, given, serve)
}

func TestWEKARequestsStartWhenTheirPredecessorsAndDelaysSay(t *testing.T) {
	r := tryWEKA(t, 2, tenthEach)
	sent := map[string]record.Micros{}
	for _, rec := range r.records {
		sent[fmt.Sprintf("session %d agent %d out %d", rec.Index, rec.Agent, rec.Output)] = rec.Sent
		want(t, "send lag", rec.SendLag(), 0)
	}
	right := map[string]record.Micros{}
	const sessionTakes = 6550
	for session := range 2 {
		for request, at := range map[string]int{
			"agent 0 out 1":  0,
			"agent 0 out 2":  100 + 2000,
			"agent 1 out 3":  2300 + 500,
			"agent 1 out 4":  3100 + 250,
			"agent 2 out 20": 2300 + 1000,
			"agent 0 out 5":  5300 + 750, // The second sub-agent ends last here, though the first did in the recording.
		} {
			right[fmt.Sprint("session ", session, " ", request)] = record.Micros(session*sessionTakes+at) * 1000
		}
	}
	if !maps.Equal(sent, right) {
		t.Errorf("sent at %v\n   want %v", sent, right)
	}
	want(t, "sessions completed", r.Sessions.Completed, 2)
	want(t, "a session's duration", r.Sessions.Duration.Mean, sessionTakes)
	want(t, "connections", r.connections, 2)
}

func TestAFailedSubagentEndsItsSession(t *testing.T) {
	r := tryWEKA(t, 1, func(c *call) {
		if c.body["max_tokens"] == 20.0 {
			c.WriteHeader(500)
			return
		}
		tenthEach(c)
	})
	want(t, "requests that succeeded", r.Requests.OK, 4)
	want(t, "requests that failed", r.Requests.Failed, 1)
	want(t, "sessions started", r.Sessions.Started, 1)
	want(t, "sessions completed", r.Sessions.Completed, 0)
}
