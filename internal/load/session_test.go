package load_test

import (
	"fmt"
	"io"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/load"
	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/workload"
)

// A fork is a session whose first reply leads to turns 2 and 3, and whose turn 3 leads to turn 4.
type fork struct{}

func (fork) First() workload.Step { return workload.Step{Turn: 1, Continues: true} }

func (fork) Next(last workload.Reply) []workload.Step {
	if last.Turn == 1 {
		return []workload.Step{{Turn: 2, Delay: 100 * ms}, {Turn: 3, Delay: 200 * ms, Continues: true}}
	}
	return []workload.Step{{Turn: 4}}
}

func TestStepsThatFollowOneReplyRunSideBySide(t *testing.T) {
	useForks := func(job *load.Job) {
		job.Measured.Source = func(int) (load.Session, error) { return fork{}, nil }
	}
	r := tryJob(t, time.Hour, flags{"requests": "2", "concurrency": "1"}, useForks, base)

	sent := map[string]record.Micros{}
	for _, rec := range r.records {
		sent[fmt.Sprint(rec.Index, ".", rec.Turn)] = rec.Sent / 1000
		want(t, "send lag", rec.SendLag(), 0)
	}
	// A reply takes 400 ms. The second session waits for the slot until all of the first has ended.
	right := map[string]record.Micros{
		"0.1": 0, "0.2": 500, "0.3": 600, "0.4": 1000,
		"1.1": 1400, "1.2": 1900, "1.3": 2000, "1.4": 2400,
	}
	if !maps.Equal(sent, right) {
		t.Errorf("sent at %v, want %v", sent, right)
	}
}

func TestToolCallGoesBackAsACallAndAudioIsNoOutput(t *testing.T) {
	r := try(t, flags{"requests": "2", "turns": "2"}, func(c *call) {
		if c.number == 2 {
			body, _ := io.ReadAll(c.Body)
			got := gjson.GetBytes(body, "[messages.#.role,messages.1.tool_calls.#.function]").Raw
			// The arguments were cut short of being JSON.
			if got != `[["user","assistant","tool","user"],[{"arguments":"{}","name":"f"}]]` {
				t.Errorf("the reply went back as %s", got)
			}
		}
		c.at(100*ms, delta(`"audio":{"data":"AAAA"}`))
		c.tokens(0, 1, `"tool_calls":[{"function":{"name":"f"}}]`)
		c.tokens(1, 11, `"tool_calls":[{"function":{"arguments":" x"}}]`)
		c.end(11)
	})
	r.wantBase(t)
	want(t, "requests", r.Requests.OK, 2)
}

func TestPauseComesBetweenThePhases(t *testing.T) {
	for _, given := range []flags{{"concurrency": "3"}, {"rate": "100", "arrival": "even"}} {
		given["warmup"] = "4"
		given["requests"] = "5"
		cell := cellOf(t, given)
		var log []string
		onMock(t, cell, base, func(t *testing.T, job load.Job, _ *trial) {
			var gauges load.Gauges
			job.Pause = func() {
				time.Sleep(time.Second)
				log = append(log, fmt.Sprint("pause with ", gauges.InFlight.Load()))
			}
			_, err := load.Run(t.Context(), job, &gauges, func(rec *record.Record) error {
				time.Sleep(time.Second) // records wait to be emitted long after their requests have ended
				log = append(log, map[bool]string{true: "w", false: "m"}[rec.Warmup])
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
		})
		got := strings.Join(log, " ")
		if got != "w w w w pause with 0 m m m m m" {
			t.Errorf("with %v: %s", given, got)
		}
	}
}

func TestFirstSessionHasTheWholeDurationAfterAPause(t *testing.T) {
	given := flags{"rate": "0.5", "arrival": "even", "warmup": "1", "duration": "1s", "turns": "8"}
	addPause := func(job *load.Job) {
		job.Pause = func() { time.Sleep(10 * time.Second) }
	}
	r := tryJob(t, time.Hour, given, addPause, base)

	// A reply takes 400 ms, so three turns start within the second, and the fourth does not.
	want(t, "turns", r.Requests.OK, 3)
}
