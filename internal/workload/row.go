package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/api"
)

// A row is one of a user's file, in which the request has been found.
type row struct {
	spec *Spec
	line int
	all  columns
	// request holds the request's own fields: a logged body's, or else all the row's columns.
	request columns
	logged  bool
	// recorded says that the row is of a trace, so that its messages are a request and hold no reply.
	recorded bool
	shape    *shape
	prompt   gjson.Result
	// onlyLimit says that the row bounds its reply, and does not say how long that was.
	onlyLimit bool
	// dropped names what was read, and cannot be sent.
	dropped []string
}

// findRequest does only what shows that a row can be read, since most rows of a large file are never drawn.
func findRequest(spec *Spec, all columns) (*row, error) {
	r := &row{spec: spec, all: all, request: all, shape: &shape{prompt: spec.PromptColumn}}
	outputColumn := spec.OutputColumn + spec.LengthColumn // A plan has at most one of them.
	if outputColumn != "" {
		if _, err := all.need(outputColumn); err != nil {
			return nil, err
		}
	}
	err := checkAnswerColumns(spec, all)
	switch {
	case err != nil:
		return nil, err
	case spec.Prompt != "":
		r.prompt, err = all.fill(spec.Prompt)
		return r, err
	case spec.PromptColumn != "":
		r.prompt, err = all.need(spec.PromptColumn)
		return r, err
	}
	r.openBody()
	r.shape = shapeOf(r.request)
	if r.shape == nil {
		return nil, unknownShape(all)
	}
	r.prompt = r.request.find(r.shape.prompt)
	return r, nil
}

// openBody finds the request of a row that holds it as one value.
func (r *row) openBody() {
	for _, name := range bodyColumns {
		body := decoded(r.all.peek(name))
		if !body.IsObject() {
			continue
		}
		fields := columnsOf(body.Raw)
		if fields.peek("messages", "prompt", "input").Exists() {
			r.all.find(name)
			r.request = fields
			r.logged = true
			return
		}
	}
}

// drop records something that the row holds and the request will not.
func (r *row) drop(what string) {
	if !slices.Contains(r.dropped, what) {
		r.dropped = append(r.dropped, what)
	}
}

// unused names all that the row holds and the request will not, once the row has been read.
func (r *row) unused() []string {
	names := r.all.unread()
	if r.logged {
		names = append(names, r.request.unread()...)
	}
	return append(names, r.dropped...)
}

// outputLength returns the length that the row asks for, or 0.
func (r *row) outputLength() (int, error) {
	if r.spec.LengthColumn != "" {
		return wholeLength(r.all.find(r.spec.LengthColumn))
	}
	limit, err := lengthIn(r.request, limitColumns)
	if err != nil {
		return 0, err
	}
	length, err := lengthIn(r.all, lengthColumns)
	length = cmp.Or(length, r.recordedLength())
	r.onlyLimit = length == 0 && limit > 0
	return cmp.Or(length, limit), err
}

// lacksText reports whether the row records a prompt of more tokens than its request has bytes, as where a gateway
// has masked or cut the text. An image that is given by its address has many tokens too, and so has a turn's history.
func (r *row) lacksText() bool {
	const template = 500 // more tokens than a server adds
	if !r.logged && !r.prompt.IsArray() && r.shape.prompt != "prompt" {
		return false
	}
	size := template
	for _, value := range r.request.values {
		size += len(value.Raw)
	}
	for _, path := range promptLengthPaths {
		column, below, nested := strings.Cut(path, ".")
		length := r.all.peek(column)
		if nested {
			length = decoded(length).Get(below)
		}
		if int(length.Int()) > size {
			return !strings.Contains(r.prompt.Raw, `"url"`) && !strings.Contains(r.prompt.Raw, `"image_url"`)
		}
	}
	return false
}

// recordedLength returns the length of the reply that a log holds, or 0.
func (r *row) recordedLength() int {
	for _, path := range usagePaths {
		column, below, _ := strings.Cut(path, ".")
		length, err := wholeLength(decoded(r.all.peek(column)).Get(below))
		if err == nil && length > 0 {
			r.all.find(column)
			return length
		}
	}
	return 0
}

// lengthIn returns the length in the first of those columns that has one, or 0.
// A log gives 0 for a request that failed, and -1 for no limit, so such a column is left unused. So is one with
// a word in it, such as "long", unless its name can only mean a number of tokens.
func lengthIn(c columns, names []string) (int, error) {
	for _, name := range names {
		given := c.peek(name)
		length, err := wholeLength(given)
		if length > 0 {
			c.find(name)
			return length, nil
		}
		noLength := given.String() == "0" || given.String() == "-1"
		if err != nil && !noLength && strings.HasSuffix(name, "_tokens") {
			return 0, err
		}
	}
	return 0, nil
}

func wholeLength(given gjson.Result) (int, error) {
	text := strings.TrimSpace(given.String())
	if text == "" {
		return 0, nil
	}
	length, err := strconv.Atoi(strings.TrimSuffix(text, ".0"))
	if err != nil || length < 1 || length > 1e7 {
		return 0, fmt.Errorf("the output length %.40q is not a whole number from 1 to 10000000", text)
	}
	return length, nil
}

// system returns the system prompt that stands beside the row's prompt, as a message or none.
func (r *row) system() []api.Message {
	if r.spec.Prompt != "" { // The template says all.
		return nil
	}
	text := r.request.text(systemColumns...)
	if blocks := r.request.peek("system"); blocks.IsArray() { // Anthropic's
		r.request.find("system")
		text = textOf(blocks)
		if strings.TrimSpace(text) != "" {
			return r.withBlocks(api.TextMessage("system", text), blocks)
		}
	}
	if strings.TrimSpace(text) == "" {
		return nil
	}
	return []api.Message{api.TextMessage("system", text)}
}

// checkEndpoint drops the address that a batch file gives each request, unless it is the protocol's own.
func (r *row) checkEndpoint() {
	path := r.spec.protocol().Path(api.Options{})
	if r.logged && r.all.peek("url").Str == path {
		r.all.find("url")
		r.all.find("method")
	}
}
