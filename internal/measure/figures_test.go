package measure

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/inferbench/inferbench/internal/metric"
	"github.com/inferbench/inferbench/internal/record"
)

// threeReplies fill one second, one after another:
//
//	TTFT  TTFAT  gaps    TPOT  E2E  input  output
//	100   100    10, 10  10    120  10     3
//	200   220    20, 20  20    240  20     3
//	600   600    10, 30  10    640  30     5
func threeReplies() []*record.Record {
	reasoning := reply(120, 200, 20, 20)
	reasoning.Answer += 20 * ms
	reasoning.Input = 20

	twoTokenChunks := reply(360, 600, 10, 30)
	twoTokenChunks.Input = 30
	twoTokenChunks.Output = 5
	return []*record.Record{reply(0, 100, 10, 10), reasoning, twoTokenChunks}
}

func TestLatencies(t *testing.T) {
	r := resultOf(chat(), threeReplies()...)
	// Of three values, p90 has the rank 1.8 from 0: for TTFT, that is 200 + 0.8 × 400.
	wantJSON(t, "TTFT", r.TTFT,
		`{"count":3,"mean":300,"sd":216.02469,"min":100,"p50":200,"p90":520,"p95":560,"p99":592,"max":600}`)
	wantJSON(t, "TPOT", r.TPOT,
		`{"count":3,"mean":13.333333,"sd":4.714045,"min":10,"p50":10,"p90":18,"p95":19,"p99":19.8,"max":20}`)
	wantJSON(t, "ITL", r.ITL,
		`{"count":6,"mean":16.666667,"sd":7.45356,"min":10,"p50":15,"p90":25,"p95":27.5,"p99":29.5,"max":30}`)
	wantJSON(t, "E2E", r.E2E,
		`{"count":3,"mean":333.333333,"sd":222.311093,"min":120,"p50":240,"p90":560,"p95":600,"p99":632,"max":640}`)
	wantJSON(t, "mean TTFAT", r.TTFAT.Mean, "306.666667")
}

func TestTokensAndThroughput(t *testing.T) {
	records := threeReplies()
	records[0].Cached = new(2)
	records[1].Cached = new(3)
	for i, asked := range []int{7, 16} { // The server adds 3 tokens to one, and 4 to the other.
		records[i].AskedInput = asked
		records[i].Counted = asked
	}
	r := resultOf(chat(), records...)

	wantJSON(t, "input", r.Tokens.Input, "60")
	wantJSON(t, "output", r.Tokens.Output, "11")
	wantJSON(t, "cached", r.Tokens.Cached, "5")
	wantJSON(t, "tokens in each of 9 chunks", r.Tokens.PerChunk, "1.222222")
	wantJSON(t, "overhead", r.Tokens.Overhead, "3.5")
	wantJSON(t, "mean input", r.Tokens.InputPerRequest.Mean, "20")
	wantJSON(t, "longest output", r.Tokens.OutputPerRequest.Max, "5")
	wantJSON(t, "duration", r.DurationS, "1")
	wantJSON(t, "throughput", r.Throughput,
		`{"requests_per_s":3,"input_tokens_per_s":60,"output_tokens_per_s":11,"total_tokens_per_s":71}`)
}

func TestOnlyMeasuredSuccessesHaveLatenciesAndTokens(t *testing.T) {
	warmup := reply(0, 900)
	warmup.Warmup = true
	success := reply(1000, 100, 10)
	success.Reconnected = true
	brokenOff := reply(1000, 50, 5)
	brokenOff.Error = record.Truncated
	firstTimeout := failure(record.Timeout, 1000, 2000)
	firstTimeout.Message = "the first"

	m := meterOf(chat(), record.Outcome{Unsent: 7}, warmup, success, brokenOff, firstTimeout,
		failure(record.Timeout, 1000, 3000), failure(record.Cancelled, 1000, 3000))
	r := m.Result()
	wantJSON(t, "requests", r.Requests,
		`{"sent":5,"ok":1,"failed":3,"cancelled":1,"unsent":7,"reconnects":1,"warmup":1}`)
	wantJSON(t, "errors", r.Errors,
		`[{"kind":"timeout","count":2,"message":"the first"},{"kind":"truncated","count":1,"message":""}]`)
	wantJSON(t, "mean TTFT", r.TTFT.Mean, "100")
	wantJSON(t, "mean ITL", r.ITL.Mean, "10")
	wantJSON(t, "output", r.Tokens.Output, "2")
}

func TestDurationEndsAtTheLastTokenOfAFailure(t *testing.T) {
	hung := reply(400, 100, 100)
	hung.Error = record.Timeout
	hung.End = 30_000 * ms
	wantJSON(t, "duration", resultOf(chat(), steady(0), hung).DurationS, "0.6")
}

func TestThroughputCountsOtherWorkThatTookItsTime(t *testing.T) {
	// In each case one measured request of 128 and 11 tokens takes 0.4 s, and half of another is done meanwhile.
	t.Run("warm-up", func(t *testing.T) {
		warmup := steady(0) // streams from 200 to 400 ms
		warmup.Warmup = true
		measured := steady(0)
		measured.Shift(300 * ms)
		wantJSON(t, "throughput", resultOf(chat(), warmup, measured).Throughput,
			`{"requests_per_s":3.75,"input_tokens_per_s":480,"output_tokens_per_s":41.25,"total_tokens_per_s":521.25}`)
	})
	t.Run("cancelled", func(t *testing.T) {
		cancelled := reply(0, 200, 20, 20, 20, 20)
		cancelled.Error = record.Cancelled
		cancelled.AskedOutput = 10
		wantJSON(t, "throughput", resultOf(chat(), steady(0), cancelled).Throughput,
			`{"requests_per_s":3.75,"input_tokens_per_s":332.5,"output_tokens_per_s":40,"total_tokens_per_s":372.5}`)
	})
}

// twoSlots are busy with steady requests for 4 s, and one of them for 0.4 s more.
func twoSlots() []*record.Record { return append(oneSlot(10), oneSlot(11)...) }

func TestSteadyStateLeavesOutTheRampAndTheDrain(t *testing.T) {
	r := resultOf(chat(), twoSlots()...)
	wantJSON(t, "21 requests in 4.4 s", r.Throughput.Requests, "4.772727")
	wantJSON(t, "8.4 request-seconds in 4.4 s", r.Load.MeanInFlight, "1.909091")
	// From one request's life after the start until the last send, 18 requests are done.
	wantJSON(t, "steady state", r.Steady,
		`{"requests_per_s":5,"input_tokens_per_s":640,"output_tokens_per_s":55,"total_tokens_per_s":695,`+
			`"window_s":3.6}`)
}

func TestSteadyStateEndsWhenTheLoadFallsOff(t *testing.T) {
	r := meterOf(chat(), record.Outcome{FullUntil: 2000 * ms}, twoSlots()...).Result()
	wantJSON(t, "window until 2 s", r.Steady.WindowS, "1.6")

	r = resultOf(chat(), append(twoSlots(), failure(record.Cancelled, 2400, 4400))...)
	wantJSON(t, "window until a cancelled request was sent", r.Steady.WindowS, "2")
}

func TestSteadyStateNeedsFiveRequests(t *testing.T) {
	wantJSON(t, "with 4 in the window", resultOf(chat(), oneSlot(6)...).Steady, "null")
	wantJSON(t, "with 6 in the window", resultOf(chat(), oneSlot(8)...).Steady.WindowS, "2.4")
}

func TestRecordsMayComeInAnyOrder(t *testing.T) {
	records := twoSlots()
	forwards, err := json.Marshal(resultOf(chat(), records...))
	if err != nil {
		t.Fatal(err)
	}
	slices.Reverse(records)
	wantJSON(t, "backwards", resultOf(chat(), records...), string(forwards))
}

func TestOpenLoopCountsFromTheDueTime(t *testing.T) {
	// Eleven requests are due within 1 s. They wait from 0 to 100 ms for a slot, and so are sent within 1.1 s.
	records := arrivals(11, 100*time.Millisecond)
	for i, r := range records {
		hold(r, record.Micros(i)*10*ms)
	}
	spec := pacedChat()
	r := resultOf(spec, records...)
	wantJSON(t, "longest TTFT", r.TTFT.Max, "200")
	wantJSON(t, "mean TTFT from due", r.TTFTFromDue.Mean, "250")
	wantJSON(t, "longest E2E from due", r.E2EFromDue.Max, "500")
	wantJSON(t, "send lag, which the wait for a slot is not", r.Client.SendLag.Max, "0")
	wantJSON(t, "load", r.Load, `{"mean_in_flight":2.933333,"offered_per_s":10,"sent_per_s":9.090909}`)

	spec.Load.Duration = 2 * time.Second
	r = meterOf(spec, record.Outcome{Unsent: 19}, records...).Result()
	wantJSON(t, "11 sent and 19 unsent in 2 s", r.Load.OfferedRate, "15")
}

func TestLaterTurnsAreNotArrivals(t *testing.T) {
	records := arrivals(5, 500*time.Millisecond)
	for i, r := range records {
		r.Turn = 1 + i%2
	}
	r := resultOf(pacedChat(), records...)
	wantJSON(t, "offered", r.Load.OfferedRate, "1")
	wantJSON(t, "sent", r.Load.SentRate, "1")
}

func TestClientFigures(t *testing.T) {
	records := oneSlot(3)
	records[0].Due -= 5 * ms
	records[0].Connect = 2 * ms
	records[0].ReadLag = 500
	records[1].Shared = 3
	records[1].Late = 2
	records[2].UserClock = true
	r := resultOf(chat(), records...)
	wantJSON(t, "mean time to connect", r.Connect.Mean, "2")
	wantJSON(t, "mean send lag", r.Client.SendLag.Mean, "1")
	wantJSON(t, "mean read lag", r.Client.ReadLag.Mean, "0.25")
	wantJSON(t, "shared and late stamps", []int64{r.Client.SharedStamps, r.Client.LateStamps}, "[3,2]")
	wantJSON(t, "clock", r.Client.Clock, `"kernel"`)

	records[1].UserClock = true
	wantJSON(t, "clock of most requests", resultOf(chat(), records...).Client.Clock, `"user"`)
}

func TestFiguresWithNoSuccessAreNull(t *testing.T) {
	r := resultOf(chat(), failure(record.Timeout, 0, 1000))
	for l := range metric.Count {
		wantJSON(t, l.Name(), r.Latency(l), "null")
	}
	wantJSON(t, "duration", r.DurationS, "null")
	wantJSON(t, "steady state", r.Steady, "null")
	wantJSON(t, "load", r.Load, `{"mean_in_flight":null,"offered_per_s":null,"sent_per_s":null}`)
	wantJSON(t, "throughput", r.Throughput,
		`{"requests_per_s":null,"input_tokens_per_s":null,"output_tokens_per_s":null,"total_tokens_per_s":null}`)
}

func TestFiguresThatDoNotApplyAreNull(t *testing.T) {
	whole := &record.Record{End: 500 * ms, Input: 10}

	t.Run("plain closed loop", func(t *testing.T) {
		r := resultOf(chat(), steady(0))
		absent := []any{r.TTFTFromDue, r.E2EFromDue, r.Load.OfferedRate, r.Connect, r.Images, r.Prefix, r.Turns, r.SLO}
		wantJSON(t, "figures", absent, "[null,null,null,null,null,null,null,null]")
	})
	t.Run("one token", func(t *testing.T) {
		r := resultOf(chat(), reply(0, 100))
		wantJSON(t, "TTFT, TPOT and ITL", []any{r.TTFT.Mean, r.TPOT, r.ITL}, "[100,null,null]")
	})
	t.Run("buffered", func(t *testing.T) {
		buffered := steady(0)
		buffered.Turn = 1
		inOnePiece(buffered)
		r := resultOf(chat(), buffered)
		wantJSON(t, "TTFT, TPOT and ITL", []any{r.TTFT.Mean, r.TPOT, r.ITL}, "[400,null,null]")
		wantJSON(t, "the turn's TPOT", r.Turns[0].TPOT, "null")
	})
	t.Run("embeddings", func(t *testing.T) {
		r := resultOf(Spec{Protocol: ProtocolSpec{Prompts: true}}, whole)
		wantJSON(t, "TTFT and E2E", []any{r.TTFT, r.E2E.Mean}, "[null,500]")
		wantJSON(t, "input and output", []Count{r.Tokens.Input, r.Tokens.Output}, "[10,null]")
		wantJSON(t, "throughput", r.Throughput,
			`{"requests_per_s":2,"input_tokens_per_s":20,"output_tokens_per_s":null,"total_tokens_per_s":20}`)
	})
	t.Run("no tokens", func(t *testing.T) {
		r := resultOf(Spec{}, whole)
		wantJSON(t, "tokens", r.Tokens,
			`{"input":null,"output":null,"cached":null,"estimated":false,"per_chunk":null,`+
				`"overhead_per_request":null,"input_per_request":null,"output_per_request":null}`)
		wantJSON(t, "throughput", r.Throughput,
			`{"requests_per_s":2,"input_tokens_per_s":null,"output_tokens_per_s":null,"total_tokens_per_s":null}`)
	})
}

func TestNullCountIsReadBackAsNoCount(t *testing.T) {
	var counts []Count
	err := json.Unmarshal([]byte("[7,0,null]"), &counts)
	if err != nil || !slices.Equal(counts, []Count{7, 0, NoCount}) {
		t.Errorf("got %v, %v", counts, err)
	}
}
