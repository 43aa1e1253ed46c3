package campaign

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/measure"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/results"
)

// fingerprint covers the settings that would make kept cells unlike new ones. An address or a price may change.
// So may a plain cell's SLO, since its records can be judged again; a search's is part of its identity.
func fingerprint(cells []plan.Cell) string {
	sum := sha256.New()
	for _, c := range cells {
		fmt.Fprintln(sum, c.Params().ID(), c.Repeat, c.Salt, c.Load.SearchMax, c.Workload.Tokenizer)
		for _, class := range c.Mix {
			fmt.Fprintln(sum, class.Tokenizer)
		}
		if c.SaveReplies {
			fmt.Fprintln(sum, "replies saved")
		}
		writeGraders(sum, c)
		if c.Interleave {
			fmt.Fprintln(sum, "interleaved")
		}
		if t := c.Tuning; t != nil {
			fmt.Fprintln(sum, "tuned", t.Axes, t.Excluded, c.SLO)
		}
	}
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}

// matchesFirstRelease reports whether the first release, whose fingerprint also covered the SLO and a glimpse of some
// files, began the stored run from these cells. It tries the plan's SLOs, and then those of the stored results.
func matchesFirstRelease(before *results.Results, cells []plan.Cell) bool {
	isNewer := func(c plan.Cell) bool { return c.Interleave || c.SaveReplies || c.Workload.Graded() || c.Tuning != nil }
	if slices.ContainsFunc(cells, isNewer) {
		return false
	}
	planned := func(c plan.Cell) *measure.SLO { return results.SLOOf(c.SLO) }
	if firstFingerprint(cells, planned) == before.Run.Plan {
		return true
	}
	byIndex := map[int]*measure.SLO{}
	for _, c := range before.Cells {
		if len(c.Repeats) > 0 {
			byIndex[c.Index] = c.SLO.Asked()
		}
	}
	// A cell that was never reached most likely had the SLO of the cell before it.
	var latest *measure.SLO
	stored := func(c plan.Cell) *measure.SLO {
		if c.Load.Search != "" {
			return planned(c)
		}
		if slo, ran := byIndex[c.Index]; ran {
			latest = slo
		}
		return latest
	}
	return firstFingerprint(cells, stored) == before.Run.Plan
}

// firstFingerprint must stay as the first release wrote it, byte for byte.
func firstFingerprint(cells []plan.Cell, sloOf func(plan.Cell) *measure.SLO) string {
	sum := sha256.New()
	seen := map[string]bool{}
	for _, c := range cells {
		w := c.Workload
		for _, name := range append([]string{w.Dataset, w.Trace, w.Body}, w.MoreDatasets...) {
			if path := c.Path(name); name != "" && !seen[path] {
				seen[path] = true
				writeStartAndSize(sum, path)
			}
		}
		slo := sloOf(c)
		if slo == nil {
			slo = &measure.SLO{MaxErrorRate: plan.SLO{}.MaxErrorRate()}
		}
		var limits []string
		for _, l := range slo.Limits {
			limit := fmt.Sprintf("{%s %s %v %v %v}", l.Name, l.Latency.Name(), l.Mean, l.Percentile, l.Max)
			limits = append(limits, limit)
		}
		limitsText := "[" + strings.Join(limits, " ") + "]"
		fmt.Fprintln(sum, c.Params().ID(), c.Repeat, c.Salt,
			limitsText, slo.MaxErrorRate, c.Load.SearchMax, w.Tokenizer)
	}
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}

// writeStartAndSize writes nothing for a file that is not on this machine.
func writeStartAndSize(w io.Writer, path string) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	_, _ = io.CopyN(w, file, 1<<20) // The workload has just read it whole.
	size, _ := file.Seek(0, io.SeekEnd)
	fmt.Fprintln(w, size)
}
