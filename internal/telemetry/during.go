package telemetry

import (
	"fmt"
	"strings"

	"github.com/inferbench/inferbench/internal/record"
)

// During returns what the current repeat's samples show of a stretch of time: the highest reading of each gauge, and
// the increase of each counter. The nearest reading on each side counts too, since the stretch may hold none.
func (f *Fold) During(from, to record.Micros) map[string]float64 {
	curves, _ := toCurves(f.samples)
	seen := map[string]float64{}
	for name, c := range curves {
		if _, known := figures[name]; !known {
			continue
		}
		for len(c) > 1 && c[1].at <= from {
			c = c[1:]
		}
		for len(c) > 1 && c[len(c)-2].at >= to {
			c = c[:len(c)-1]
		}
		if figures[name].kind == counter {
			c = c.rising()
			seen[name] = c[len(c)-1].value - c[0].value
			continue
		}
		for _, p := range c {
			seen[name] = max(seen[name], p.value)
		}
	}
	if len(seen) == 0 {
		return nil
	}
	return seen
}

// telling are the figures that can explain an incident, in the order that they are told.
var telling = []string{Queued, Running, KVCachePercent, Preemptions, gpuPercent, cpuPercent, memoryMiB}

// InWords puts what During returned into words.
func InWords(seen map[string]float64) string {
	var parts []string
	for _, name := range telling {
		if value, ok := seen[name]; ok {
			unit := strings.TrimSuffix(" "+Unit(name), " requests")
			parts = append(parts, fmt.Sprintf("%s %.0f%s", Title(name), value, strings.Replace(unit, " %", "%", 1)))
		}
	}
	return strings.Join(parts, ", ")
}
