package torchserve_test

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	ts "github.com/inferbench/inferbench/internal/torchserve"
)

// printed is a metric as a worker prints it.
func printed(thread, metric string) string {
	return "2025-03-14T02:54:35,900 [INFO ] " + thread + "-stdout org.pytorch.serve.wlm.WorkerLifeCycle" +
		" - result=[METRICS]" + metric + "|#Level:Model, pattern=[METRICS]\n"
}

// logged is a metric as the server logs it.
func logged(thread, logger, metric string) string {
	return "2025-03-14T02:54:35,900 [INFO ] " + thread + " " + logger + " - " +
		metric + "|#Level:Host|#hostname:h,timestamp:1\n"
}

func TestEachEventCountsOnce(t *testing.T) {
	const a, b = "W-9000-m_1.0", "W-9001-m_1.0"
	lines := []string{
		printed(a, "PredictionTime.Milliseconds:2.5"),
		printed(b, "PredictionTime.Milliseconds:2.5"),
		logged(b+"-stdout", "MODEL_METRICS", "PredictionTime.ms:2.5"),
		logged(a+"-stdout", "MODEL_METRICS", "PredictionTime.ms:2.5"),
		logged(a+"-stdout", "MODEL_METRICS", "PredictionTime.ms:2.5"), // with no first line
		printed(a, "ts_handler_inference.Milliseconds:1"),
		printed(a, "ts_handler_inference.Milliseconds:1"),
		logged("pool-3", "TS_METRICS", "GPUMemoryUtilization.Percent:7.0"),
		logged("pool-3", "TS_METRICS", "GPUMemoryUsed.Megabytes:8.6E7"),
		logged(a, "TS_METRICS", "MyQueueTime.Milliseconds:1"),
		logged(a, "MODEL_LOG", "QueueTime.Milliseconds:1"),
		logged(a, "TS_METRICS", "QueueTime.Milliseconds:NaN"),
		"2025 [INFO ] W TS_METRICS - QueueTime.Milliseconds:1",
	}
	events, err := ts.Parse(strings.NewReader(strings.Join(lines, "")))
	want := ts.Events{
		{Name: ts.PredictionTime, Value: 2.5},
		{Name: ts.PredictionTime, Value: 2.5},
		{Name: ts.PredictionTime, Value: 2.5},
		{Name: ts.Inference, Value: 1},
		{Name: ts.Inference, Value: 1},
		{Name: ts.GPUMemoryUtilization, Value: 7},
		{Name: ts.GPUMemoryUsed, Value: 8.6e7},
	}
	if err != nil || !slices.Equal(events, want) {
		t.Errorf("got %v, %v", events, err)
	}
}

func TestATailKeepsToItsModelThroughARotation(t *testing.T) {
	queued := func(model, ms string) string {
		return logged("W-9000-"+model+"_1.0", "TS_METRICS", "QueueTime.Milliseconds:"+ms)
	}
	path := clitest.File(t, "ts.log", queued("a-b", "9"))
	var events ts.Events
	tail, err := ts.Follow(path, "/predictions/a-b/1.0", func(e ts.Event) { events = append(events, e) })
	if err != nil {
		t.Fatal(err)
	}
	defer tail.Close()
	write := func(text string) {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := file.WriteString(text); err != nil {
			t.Fatal(err)
		}
		if err := file.Close(); err != nil {
			t.Fatal(err)
		}
	}
	line := queued("a-b", "12")
	cut := strings.Index(line, ":12") + 2
	write(queued("a-b_large", "9") + line[:cut])
	tail.Read()
	write(line[cut:])
	if err := os.Rename(path, path+".1"); err != nil {
		t.Skip(err)
	}
	write(queued("a-b", "3"))
	n := tail.Settle(t.Context(), 2)
	if n != 2 || !slices.Equal(events.Values(ts.QueueTime), []float64{12, 3}) {
		t.Errorf("%d: %v", n, events)
	}
}

func TestProperties(t *testing.T) {
	got := ts.Properties("#a=0\r\n a = 1\r\nb:http\\://h\n! c=0\nmodels={\\\n  d=2}\na=2\nbare")
	if want := map[string]string{"a": "2", "b": "http://h", "models": "{d=2}", "bare": ""}; !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
