package live

import (
	"cmp"
	"slices"
	"time"

	"github.com/inferbench/inferbench/internal/record"
	"github.com/inferbench/inferbench/internal/trial"
)

const (
	// rateSpan is the time that a rate is taken over.
	rateSpan = time.Second
	// historyLength is the number of seconds that a sparkline can show.
	historyLength = 120
)

// A load is one machine's latest status, with a status for each earlier second of the same repeat.
// Times are the sender's own, so a slow way from a remote host does not bend its rates.
type load struct {
	trial.Status
	history []trial.Status
	// moved is when a token last came, or a request was last answered.
	moved time.Duration
}

func bySource(a, b load) int { return cmp.Or(cmp.Compare(a.Host, b.Host), a.Shard-b.Shard) }

// next returns the load with newer news. It changes nothing that l points to.
func (l load) next(news trial.Status) load {
	if news.Place != l.Place || news.Elapsed < l.Elapsed {
		l = load{history: []trial.Status{{}}}
	}
	if news.Tokens != l.Tokens || answered(news) != answered(l.Status) || news.InFlight == 0 {
		l.moved = news.Elapsed
	}
	l.Status = news
	if news.Elapsed-l.history[len(l.history)-1].Elapsed >= rateSpan*9/10 {
		kept := l.history[max(0, len(l.history)-historyLength):]
		l.history = append(slices.Clip(kept), news)
	}
	return l
}

// answered counts the requests that have ended, without those that the client gave up on.
func answered(s trial.Status) int { return s.Done() + s.Warmups - s.Errors[record.Timeout] }

// silence is how long requests have waited with nothing coming, or 0 where that is no longer than is usual.
func (l load) silence() time.Duration {
	if len(l.Recent) == 0 {
		return 0
	}
	usual := time.Duration(l.Recent[0].Value * float64(time.Millisecond)) // the median wait for output
	silence := l.Elapsed - l.moved
	if silence < max(time.Second, 2*usual) {
		return 0
	}
	return silence
}

// rates returns the rate in each second so far, and its unit: tokens, or requests where replies have none.
func (l load) rates() ([]float64, string) {
	count, unit := func(s trial.Status) float64 { return float64(s.Tokens) }, "tok/s"
	if l.Tokens == 0 {
		count, unit = func(s trial.Status) float64 { return float64(s.OK + s.Warmups) }, "req/s"
	}
	var rates []float64
	for i, s := range l.history[1:] {
		before := l.history[i]
		rates = append(rates, max(0, count(s)-count(before))/(s.Elapsed-before.Elapsed).Seconds())
	}
	return rates, unit
}

// readings returns the values that one reading has had.
func (l load) readings(name string) []float64 {
	var values []float64
	for _, s := range l.history {
		if i := slices.IndexFunc(s.Recent, func(r trial.Reading) bool { return r.Name == name }); i >= 0 {
			values = append(values, s.Recent[i].Value)
		}
	}
	return values
}

// telemetry returns the values that one figure of the server has had.
func (l load) telemetry(name string) []float64 {
	var values []float64
	for _, s := range l.history {
		if value, read := s.Server[name]; read {
			values = append(values, value)
		}
	}
	return values
}

// runLeft guesses the time to the end of the machine's cells, as if each repeat took as long as this one.
// It is 0 where nothing follows this repeat, or where no guess can be made.
func (l load) runLeft() time.Duration {
	repeats := (l.Of-l.Number)*l.Repeats - l.Repeat - 1
	if !l.InOrder || l.Left == 0 || repeats <= 0 {
		return 0
	}
	return l.Left + time.Duration(repeats)*(l.Elapsed+l.Left)
}
