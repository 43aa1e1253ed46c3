package torchtest

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	ts "github.com/inferbench/inferbench/internal/torchserve"
)

// A model is a queue, and the workers that take batches from it.
type model struct {
	Options
	name               string
	workers, batchSize int
	delay              time.Duration

	queue    chan job
	gone     chan struct{}
	requests atomic.Int64
	filling  sync.Mutex // one worker fills its batch at a time

	mu   sync.Mutex
	log  io.Writer
	used map[string]int // of each metric's Values
}

type job struct {
	queued time.Time
	done   chan struct{}
}

func (m *model) start(o Options, log io.Writer, queueSize int) {
	m.Options = o
	m.log = log
	m.used = map[string]int{}
	m.queue = make(chan job, queueSize)
	m.gone = make(chan struct{})
	for i := range m.workers {
		go m.work(fmt.Sprintf("W-%d-%s_1.0", 9000+i, m.name))
	}
}

func (m *model) predict(w http.ResponseWriter) {
	n := int(m.requests.Add(1))
	if m.FailEvery > 0 && n%m.FailEvery == 0 {
		fail(w, http.StatusServiceUnavailable, "InternalServer", "Prediction failed")
		return
	}
	if !m.await() {
		message := fmt.Sprintf("Model %q has no worker to serve inference request. "+
			"Please use scale workers API to add workers.", m.name)
		fail(w, http.StatusServiceUnavailable, "ServiceUnavailable", message)
		return
	}
	digits := 1
	if m.VaryLength {
		digits += n % 7
	}
	fmt.Fprintf(w, `{"tabby": 0.%s}`, strings.Repeat("4", digits))
}

// await reports whether a request found room in the queue, and was served.
func (m *model) await() bool {
	if m.workers == 0 {
		return false
	}
	j := job{time.Now(), make(chan struct{})}
	select {
	case m.queue <- j:
	default:
		return false
	}
	select {
	case <-j.done:
		return true
	case <-m.gone:
		return false
	}
}

func (m *model) work(thread string) {
	for batch := m.fill(); batch != nil; batch = m.fill() {
		began := time.Now()
		time.Sleep(m.Work)
		m.report(thread, batch, began)
		for _, j := range batch {
			close(j.done)
		}
	}
}

// fill returns a batch once it is full, or the delay has passed since its first request.
func (m *model) fill() []job {
	m.filling.Lock()
	defer m.filling.Unlock()
	var batch []job
	var timeUp <-chan time.Time
	for len(batch) < m.batchSize {
		select {
		case j := <-m.queue:
			batch = append(batch, j)
			if timeUp == nil {
				timeUp = time.After(m.delay)
			}
		case <-timeUp:
			return batch
		case <-m.gone:
			return nil
		}
	}
	return batch
}

var units = map[string]string{
	ts.GPUMemoryUsed:    "Megabytes",
	ts.QueueTime:        "Milliseconds",
	ts.WorkerThreadTime: "Milliseconds",
}

// report logs a batch in one write.
func (m *model) report(thread string, batch []job, began time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var text bytes.Buffer
	now := time.Now()
	id := rand.Text()
	stamp := strings.Replace(now.Format("2006-01-02T15:04:05.000"), ".", ",", 1) + " [INFO ] "
	printed := func(name, value string) {
		fmt.Fprintf(&text, "%s%s-stdout org.pytorch.serve.wlm.WorkerLifeCycle - "+
			"result=[METRICS]%s.Milliseconds:%s|#ModelName:%s,Level:Model|#type:GAUGE|"+
			"#hostname:h,%d,%s, pattern=[METRICS]\n",
			stamp, thread, name, value, m.name, now.Unix(), id)
	}
	frontend := func(thread, name string, measured time.Duration) {
		dimensions := "Level:Host"
		if strings.HasPrefix(name, "GPU") {
			dimensions += ",DeviceId:0"
		}
		unit := cmp.Or(units[name], "Percent")
		value := m.value(name, measured.Truncate(time.Millisecond))
		fmt.Fprintf(&text, "%s%s TS_METRICS - %s.%s:%s|#%s|#hostname:h,timestamp:%d\n",
			stamp, thread, name, unit, value, dimensions, now.Unix())
	}
	for _, name := range slices.Sorted(maps.Keys(m.Values)) {
		if strings.HasPrefix(name, "ts_handler_") {
			printed(name, m.value(name, 0))
		} else if !strings.HasSuffix(name, "Time") {
			frontend("pool-3-thread-2", name, 0)
		}
	}
	for _, name := range []string{ts.HandlerTime, ts.PredictionTime} {
		value := m.value(name, now.Sub(began).Round(10*time.Microsecond))
		printed(name, value)
		fmt.Fprintf(&text, "%s%s-stdout MODEL_METRICS - %s.ms:%s|#ModelName:%s,Level:Model|"+
			"#hostname:h,requestID:%s,timestamp:%d\n",
			stamp, thread, name, value, m.name, id, now.Unix())
	}
	for _, j := range batch {
		frontend(thread, ts.QueueTime, began.Sub(j.queued))
	}
	frontend(thread, ts.WorkerThreadTime, time.Since(now))
	_, _ = m.log.Write(text.Bytes()) // a test that needs them will miss them
}

// value returns a metric's next value, as Java writes a double.
func (m *model) value(name string, measured time.Duration) string {
	v := float64(measured) / float64(time.Millisecond)
	if given := m.Values[name]; len(given) > 0 {
		v = given[m.used[name]%len(given)]
		m.used[name]++
	}
	if v >= 1e7 {
		return strings.NewReplacer("E+0", "E", "E+", "E").Replace(strconv.FormatFloat(v, 'E', -1, 64))
	}
	text := strconv.FormatFloat(v, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}
