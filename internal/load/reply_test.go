package load_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/record"
)

var tenRequests = flags{"requests": "10"}

func TestBaseStream(t *testing.T) {
	r := try(t, tenRequests, base)
	r.wantBase(t)
	r.wantVerdict(t, measure.Valid)
	want(t, "input tokens", r.Tokens.Input, 1280)
	want(t, "tokens a second", *r.Throughput.Output, 27.5)
	want(t, "connections", r.connections, 1)
	if r.TTFTFromDue != nil || r.Tokens.Cached != nil {
		t.Errorf("figures that do not apply must be null: %+v, %v", r.TTFTFromDue, r.Tokens.Cached)
	}
}

func TestRoleChunkIsNoToken(t *testing.T) {
	for _, content := range []string{`,"content":""`, `,"content":null`, ``} {
		try(t, tenRequests, func(c *call) {
			c.at(5*ms, delta(`"role":"assistant"`+content))
			base(c)
		}).wantBase(t)
	}
}

func TestReasoning(t *testing.T) {
	for _, thought := range []string{
		`"reasoning":" hm"`,
		`"reasoning_content":" hm"`,
		`"reasoning":" hm","reasoning_content":" hm"`,
	} {
		r := try(t, tenRequests, func(c *call) {
			c.tokens(0, 5, thought)
			c.tokens(5, 11, word)
			c.at(0, finish, "[DONE]")
		})
		r.wantBase(t)
		want(t, "time to the first answer token", r.TTFAT.Mean, 300)

		r = try(t, tenRequests, func(c *call) {
			c.tokens(0, 11, thought)
			c.end(11)
		})
		r.wantBase(t)
		if r.TTFAT != nil {
			t.Errorf("with no answer, its time is %+v", r.TTFAT)
		}
	}
}

func TestChunkIsNotAToken(t *testing.T) {
	r := try(t, flags{"requests": "1", "output_tokens": "41"}, func(c *call) {
		c.at(200*ms, delta(word))
		for i := range time.Duration(10) {
			c.at(240*ms+i*40*ms, delta(`"content":" a b c d"`))
		}
		c.end(41)
	})
	want(t, "tokens", r.Tokens.Output, 41)
	want(t, "TPOT", r.TPOT.Mean, 10)
	want(t, "ITL", r.ITL.Mean, 40)
	want(t, "tokens a chunk", *r.Tokens.PerChunk, 41.0/11)
}

func TestCountsAreNeverTheLengthAsked(t *testing.T) {
	hundred := flags{"requests": "10", "output_tokens": "100"}
	r := try(t, hundred, func(c *call) {
		c.tokens(0, 11, word)
		last := `{"choices":[{"text":"","finish_reason":"stop"}],"usage":{"prompt_tokens":128,"completion_tokens":11}}`
		c.at(0, last, "[DONE]")
	})
	r.wantBase(t)
	r.wantVerdict(t, measure.Suspect, "output_length")

	r = try(t, hundred, func(c *call) {
		c.tokens(0, 11, word)
		c.at(0, finish, "[DONE]")
	})
	r.wantBase(t)
	r.wantVerdict(t, measure.Suspect, "tokens_estimated")
	if !r.Tokens.Estimated {
		t.Error("the counts are not marked as estimates")
	}
}

func TestLateUsage(t *testing.T) {
	r := try(t, tenRequests, func(c *call) {
		c.tokens(0, 11, word)
		c.at(0, finish)
		c.at(700*ms, usage(11), "[DONE]")
	})
	r.wantBase(t)
	r.wantVerdict(t, measure.Valid)
}

func TestErrorInsideAStream(t *testing.T) {
	for _, failure := range []string{`{"error":{"message":"engine died"}}`, `{"error":"engine died"}`} {
		r := try(t, tenRequests, func(c *call) {
			if c.number%3 != 0 {
				base(c)
				return
			}
			c.tokens(0, 2, word)
			c.at(0, failure, "[DONE]")
		})
		r.wantBase(t)
		want(t, "successes", r.Requests.OK, 7)
		r.wantVerdict(t, measure.Invalid, "requests_failed")
		right := measure.ErrorKind{Kind: record.Server, Count: 3, Message: "engine died"}
		if len(r.Errors) != 1 || r.Errors[0] != right {
			t.Errorf("errors are %+v", r.Errors)
		}
	}
}

func TestOverloadIsNotRetried(t *testing.T) {
	for _, status := range []int{429, 503} {
		r := try(t, flags{"requests": "100", "slo": "e2e_p99=1s"}, func(c *call) {
			if c.number%4 == 0 {
				http.Error(c.ResponseWriter, "busy", status)
			} else {
				base(c)
			}
		})
		r.wantBase(t)
		want(t, "requests seen", len(r.arrivals), 100)
		want(t, "good requests", r.SLO.Good, 75)
		right := measure.ErrorKind{Kind: fmt.Sprint("http_", status), Count: 25, Message: "busy"}
		if r.Errors[0] != right || r.SLO.Met {
			t.Errorf("errors are %+v, and the SLO %+v", r.Errors, r.SLO)
		}
	}
}

func TestStalledStreamTimesOut(t *testing.T) {
	r := try(t, flags{"requests": "10", "concurrency": "10", "timeout": "2s"}, func(c *call) {
		if c.number == 4 {
			c.tokens(0, 3, word)
			<-c.Context().Done()
			return
		}
		base(c)
	})
	r.wantBase(t)
	want(t, "the run's seconds", r.elapsed.Seconds(), 2)
	if r.Requests.OK != 9 || r.Errors[0].Kind != record.Timeout || r.Errors[0].Count != 1 {
		t.Errorf("%+v with %+v", r.Requests, r.Errors)
	}
}

func TestBrokenRepliesFailTheirRequestOnly(t *testing.T) {
	for name, c := range map[string]struct {
		kind  string
		serve func(*call)
	}{
		"clean end": {record.Truncated, func(c *call) { c.tokens(0, 3, word) }},
		"death": {record.Truncated, func(c *call) {
			c.tokens(0, 3, word)
			panic(http.ErrAbortHandler)
		}},
		"late death": {record.Connection, func(*call) {
			time.Sleep(5 * time.Second)
			panic(http.ErrAbortHandler)
		}},
		"not JSON": {record.Malformed, func(c *call) { c.at(0, "<html>") }},
		"nothing":  {record.Malformed, func(c *call) { c.at(0, "[DONE]") }},
		"abort":    {record.Server, func(c *call) { c.at(0, `{"choices":[{"finish_reason":"abort"}]}`, "[DONE]") }},
		"endless line": {record.Malformed, func(c *call) {
			piece := "data: " + strings.Repeat("x", 1<<16)
			for {
				if _, err := io.WriteString(c.ResponseWriter, piece); err != nil {
					return
				}
			}
		}},
	} {
		r := try(t, flags{"requests": "3"}, func(request *call) {
			if request.number == 2 {
				c.serve(request)
			} else {
				base(request)
			}
		})
		r.wantBase(t)
		if r.Requests.OK != 2 || r.Errors[0].Kind != c.kind {
			t.Errorf("%s: %+v with %+v", name, r.Requests, r.Errors)
		}
	}
}

func TestStaleConnectionIsNoFailure(t *testing.T) {
	r := try(t, flags{"requests": "3"}, func(c *call) {
		if c.number == 2 {
			panic(http.ErrAbortHandler)
		}
		base(c)
	})
	r.wantBase(t)
	if r.Requests != (measure.Requests{Sent: 3, OK: 3, Reconnects: 1}) {
		t.Errorf("%+v", r.Requests)
	}
}

// generate sends n tokens at the base pace.
func generate(c *call, n any) {
	count := int(n.(float64))
	c.tokens(0, count, word)
	c.end(count)
}

func TestLengthField(t *testing.T) {
	asked := flags{"requests": "30", "output_tokens": "10"}
	want(t, "tokens", try(t, asked, func(c *call) { generate(c, c.body["max_tokens"]) }).Tokens.Output, 300)

	strict := func(c *call) {
		if c.body["max_tokens"] != nil {
			refusal := `{"error":{"message":"Unsupported parameter: 'max_tokens'"}}`
			http.Error(c.ResponseWriter, refusal, http.StatusBadRequest)
			return
		}
		generate(c, c.body["max_completion_tokens"])
	}
	r := try(t, asked, strict)
	r.wantVerdict(t, measure.Invalid, "requests_failed")
	fix := r.Warnings[0].Fix
	if !strings.Contains(fix, "--length-field max_completion_tokens") {
		t.Errorf("the fix does not name the setting: %s", fix)
	}
	asked["length_field"] = "max_completion_tokens"
	want(t, "tokens", try(t, asked, strict).Tokens.Output, 300)

	try(t, asked, func(c *call) { generate(c, 50.0) }).wantVerdict(t, measure.Suspect, "output_length")
}

func TestIgnoreEOS(t *testing.T) {
	serve := func(c *call) {
		if c.body["ignore_eos"] == true {
			generate(c, c.body["max_tokens"])
		} else {
			base(c)
		}
	}
	r := try(t, flags{"requests": "1", "output_tokens": "100"}, serve)
	want(t, "tokens", r.Tokens.Output, 100)
	r = try(t, flags{"requests": "1", "output_tokens": "100", "ignore_eos": "false"}, serve)
	r.wantBase(t)
	r.wantVerdict(t, measure.Valid)
}

func TestBuffering(t *testing.T) {
	buffered := func(c *call) {
		events := slices.Repeat([]string{delta(word)}, 11)
		events = append(events, finish, usage(11), "[DONE]")
		c.at(400*ms, events...)
	}
	try(t, tenRequests, func(c *call) {
		if strings.Contains(c.Request.Header.Get("Accept-Encoding"), "gzip") {
			buffered(c)
		} else {
			base(c)
		}
	}).wantBase(t)

	r := try(t, tenRequests, buffered)
	want(t, "TTFT", r.TTFT.Mean, 400)
	r.wantVerdict(t, measure.Suspect, "buffered")
	if r.TPOT != nil || r.ITL != nil {
		t.Errorf("a buffered stream has TPOT %+v and ITL %+v", r.TPOT, r.ITL)
	}
}

func TestUnstreamed(t *testing.T) {
	r := try(t, flags{"requests": "10", "stream": "false"}, func(c *call) {
		time.Sleep(400 * ms)
		fmt.Fprint(c.ResponseWriter, `{"choices":[{"message":{"content":"a b"},"finish_reason":"length"}],`+
			`"usage":{"prompt_tokens":128,"completion_tokens":11}}`)
	})
	want(t, "E2E", r.E2E.Mean, 400)
	want(t, "tokens", r.Tokens.Output, 110)
	r.wantVerdict(t, measure.Valid)
	if r.TTFT != nil || r.TPOT != nil || r.ITL != nil {
		t.Errorf("a whole reply has the figures of a stream: %+v", r.Figures)
	}
}

func TestTokensInNoChunk(t *testing.T) {
	try(t, tenRequests, func(c *call) {
		c.tokens(0, 11, `"unknown":" word"`)
		c.end(11)
	}).wantVerdict(t, measure.Suspect, "output_unseen")
}

func TestWrongKeyStopsAtOnce(t *testing.T) {
	r := try(t, flags{"rate": "0.5", "duration": "1m"}, func(c *call) {
		http.Error(c.ResponseWriter, "no", http.StatusUnauthorized)
	})
	r.wantVerdict(t, measure.Invalid, "requests_failed")
	want(t, "requests", len(r.arrivals), 1)
}
