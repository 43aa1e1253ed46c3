// Package html writes the report that opens in a browser: one file, which loads nothing.
//
// Go works out every figure, and the scripts in assets only draw them. assets/chartjs holds
// dist/chart.umd.min.js of Chart.js 4.6.1, less its last line, which names a source map.
package html

import (
	"bufio"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	stdhtml "html"
	"io"
	"strings"

	"github.com/inferbench/inferbench/internal/archive"
)

//go:embed assets
var assets embed.FS

// Write writes the report of the runs, which are in the order of their times.
func Write(w io.Writer, runs []archive.Run) error {
	if len(runs) == 0 {
		return errors.New("there is no run to report")
	}
	p := newPage(runs)
	// Marshal escapes <, so no text can end the element that holds it.
	data, err := json.Marshal(p)
	if err != nil {
		return fmt.Errorf("encode the report: %w", err)
	}
	style := join("page.css")
	library := "/*\n" + join("chartjs/LICENSE.md") + "*/\n" + join("chartjs/chart.umd.min.js")
	script := join("page.js", "charts.js", "save.js", "lead.js", "tradeoffs.js", "sweeps.js", "table.js", "filter.js",
		"cell.js", "quality.js", "tuning.js", "history.js", "main.js")
	policy := strings.Join([]string{
		"default-src 'none'",
		"base-uri 'none'",
		"form-action 'none'",
		"img-src data:",
		"style-src " + hash(style),
		"script-src " + hash(library) + " " + hash(script),
	}, "; ")

	out := bufio.NewWriter(w)
	fmt.Fprintf(out, join("page.html"), policy, stdhtml.EscapeString(p.Title), style, stdhtml.EscapeString(p.plain()))
	fmt.Fprint(out, `<script type="application/json" id="data">`)
	_, _ = out.Write(data) // Flush returns its error
	fmt.Fprintf(out, "</script>\n<script>%s</script>\n<script>%s</script>\n", library, script)
	return out.Flush()
}

// join returns the text of those assets. It drops the carriage returns that a checkout may add,
// since a browser drops them before it checks a hash.
func join(names ...string) string {
	var all strings.Builder
	for _, name := range names {
		text, err := assets.ReadFile("assets/" + name)
		if err != nil {
			panic(err)
		}
		all.Write(text)
	}
	return strings.ReplaceAll(all.String(), "\r", "")
}

// hash names a script or a style sheet in a Content-Security-Policy.
func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
