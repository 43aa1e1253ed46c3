package vllmbench

import (
	"fmt"
	"io"
	"strings"
)

// printSummary prints a result with vLLM's labels and widths, which scripts search for.
func (o *options) printSummary(w io.Writer, r object) {
	row := func(label, key string) {
		i := r.index(key)
		if i < 0 {
			return
		}
		text := fmt.Sprint(r[i].value)
		switch v := r[i].value.(type) {
		case nil:
			text = "n/a"
		case float64:
			text = fmt.Sprintf("%.2f", v)
		}
		fmt.Fprintf(w, "%-40s %-10s\n", label+":", text)
	}
	rule(w, " Serving Benchmark Result ", "=")
	row("Successful requests", "completed")
	row("Failed requests", "failed")
	if o.maxConcurrency > 0 {
		row("Maximum request concurrency", "max_concurrency")
	}
	if o.paced() {
		row("Request rate configured (RPS)", "request_rate")
	}
	row("Benchmark duration (s)", "duration")
	row("Total input tokens", "total_input_tokens")
	row("Total generated tokens", "total_output_tokens")
	row("Request throughput (req/s)", "request_throughput")
	if len(o.limits) > 0 {
		row("Request goodput (req/s)", "request_goodput")
	}
	row("Output token throughput (tok/s)", "output_throughput")
	row("Peak output token throughput (tok/s)", "max_output_tokens_per_s")
	row("Peak concurrent requests", "max_concurrent_requests")
	row("Total token throughput (tok/s)", "total_token_throughput")
	for _, m := range o.selected() {
		rule(w, m.title, "-")
		unit := " " + strings.ToUpper(m.name) + " (ms)"
		row("Mean"+unit, m.key("mean"))
		row("Median"+unit, m.key("median"))
		for _, p := range o.percentiles {
			row(strings.ToUpper(percentileName(p))+unit, m.key(percentileName(p)))
		}
	}
	rule(w, "", "=")
}

// rule prints a line of fill characters with a title in its middle.
func rule(w io.Writer, title, fill string) {
	const width = 50
	left := (width - len(title)) / 2
	right := width - left - len(title)
	fmt.Fprintln(w, strings.Repeat(fill, left)+title+strings.Repeat(fill, right))
}
