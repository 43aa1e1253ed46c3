package api

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// The fields that inferbench adds of its own accord, and that some servers refuse.
const (
	IgnoreEOSField     = "ignore_eos"
	StreamOptionsField = "stream_options"
	oldLimitField      = "max_tokens"
	newLimitField      = "max_completion_tokens"
)

// Shared reports whether servers of many makes speak the protocol. An engine's own takes the fields that it documents.
func (p *Protocol) Shared() bool { return p.Lists || p.Service == SageMaker }

// Added returns the fields that a body could do without, and that the user's extra body does not name.
// They come in the order of what is lost with them, the least first.
func (p *Protocol) Added(o Options) []string {
	if !p.Shared() || !p.Generates {
		return nil
	}
	body := p.build(o, Request{})
	ours := func(name string) bool {
		_, isUsers := o.Extra[name]
		return body[name] != nil && !isUsers
	}
	var added []string
	merged := object{oldLimitField: body[oldLimitField], newLimitField: body[newLimitField]}
	merge(merged, o.Extra)
	if merged[oldLimitField] != nil && merged[newLimitField] != nil {
		added = append(added, oldLimitField, newLimitField)
	}
	added = append(added, IgnoreEOSField, StreamOptionsField)
	return slices.DeleteFunc(added, func(name string) bool { return !ours(name) })
}

// A Negotiation finds the fewest of the added fields that must be left out for a server to take a request.
// It cannot simply drop each field that a refusal names, since some servers quote the whole request.
type Negotiation struct {
	added []string
	// Each of these is a set, with a bit for each added field.
	named   int   // by any refusal
	blamed  []int // by one refusal, with no other: one of each such set must go
	refused []int
	current int
}

// Negotiate starts from a request that has all the added fields.
func Negotiate(added []string) *Negotiation { return &Negotiation{added: added} }

// Omit returns the fields to leave out of the next request.
func (n *Negotiation) Omit() []string { return n.fields(n.current) }

func (n *Negotiation) fields(set int) []string {
	var names []string
	for i, name := range n.added {
		if set&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

func (n *Negotiation) set(holds func(name string) bool) int {
	var set int
	for i, name := range n.added {
		if holds(name) {
			set |= 1 << i
		}
	}
	return set
}

// Refused takes the message with which the latest request was refused, and reports whether another is worth sending.
// If the message is about something else, what was left out stays so. If no omission helps, none is kept.
func (n *Negotiation) Refused(message string) bool {
	named := n.set(func(name string) bool { return strings.Contains(message, name) })
	if named == 0 {
		return false
	}
	limits := n.set(func(name string) bool { return name == oldLimitField || name == newLimitField })
	if len(n.fields(named)) == 1 || named == limits {
		n.blamed = append(n.blamed, named)
	}
	n.named |= named
	n.refused = append(n.refused, n.current)

	n.current = 0
	for set := 1; set < 1<<len(n.added); set++ {
		spares := func(blamed int) bool { return set&blamed == 0 }
		unlimited := limits != 0 && set&limits == limits && len(n.fields(limits)) == 2
		if set&^n.named != 0 || unlimited || slices.ContainsFunc(n.blamed, spares) || slices.Contains(n.refused, set) {
			continue
		}
		if n.current == 0 || len(n.fields(set)) < len(n.fields(n.current)) {
			n.current = set
		}
	}
	return n.current != 0
}

// limitFields are the names that protocols give to the output limit.
var limitFields = []string{
	oldLimitField, newLimitField, "max_output_tokens", "max_new_tokens", "n_predict", "num_predict",
	"maxTokens", "maxOutputTokens", "max_gen_len",
}

// MostOutput returns the most tokens that a request's reply can be billed for, by its own limit or the extra body's.
func (p *Protocol) MostOutput(o Options, r Request) int {
	switch {
	case p.Speaks:
		return spokenTokensPerByte * len(r.Text())
	case p.Transcribes:
		return r.mostSoundTokens()
	case !p.Generates:
		return 0
	}
	limit := max(r.MaxTokens, o.highest(o.Extra))
	for _, name := range limitFields {
		limit = max(limit, int(r.Fields.Get(name).Int()))
	}
	bestOf := max(wholeNumber(o.Extra["best_of"]), int(r.Fields.Get("best_of").Int()))
	return limit * max(o.Choices(r), bestOf)
}

// highest returns the highest output limit among fields, at any depth, or 0.
func (o Options) highest(fields object) int {
	var limit int
	for name, value := range fields {
		if inner, isObject := value.(object); isObject {
			limit = max(limit, o.highest(inner))
		} else if name == o.LengthField || slices.Contains(limitFields, name) {
			limit = max(limit, wholeNumber(value))
		}
	}
	return limit
}

// wholeNumber returns 0 for what is no number.
func wholeNumber(value any) int {
	if value == nil {
		return 0
	}
	n, _ := strconv.ParseFloat(fmt.Sprint(value), 64)
	return int(min(n, 1<<30))
}

// LimitsOutput reports whether requests still have an output limit once the extra body is merged into them.
func (p *Protocol) LimitsOutput(o Options) bool {
	if !p.Generates || len(o.Extra) == 0 {
		return true
	}
	body := p.build(o, Request{MaxTokens: 1})
	had := o.highest(body) > 0
	merge(body, o.Extra)
	return !had || o.highest(body) > 0
}

// What the cap on spending allows for, where tokens do not follow from bytes.
const (
	// imageTokens is the most that any provider is known to bill for one image.
	imageTokens = 50_000
	// soundTokensPerSecond is for a sound's own tokens, and again for its transcript's.
	// A model may pad a sound to a whole number of windows.
	soundTokensPerSecond = 100
	soundWindowSeconds   = 30
	// spokenTokensPerByte is that rate at five bytes of text a second, which is very slow speech.
	spokenTokensPerByte = soundTokensPerSecond / 5
	// documentTokens are the special ones that a reranker puts around a query and a document.
	documentTokens = 4
)

// MostInput returns the most tokens that a request with a body of that size can be billed for. A token has at least
// a byte, and the JSON around the messages stands for their template.
func (r Request) MostInput(bodySize int) int {
	most := bodySize + r.mostSoundTokens()
	for _, m := range r.Messages {
		for _, image := range m.Images() {
			most += imageTokens - len(image.Base64)
		}
		for _, sound := range m.Sounds() {
			most -= len(sound.Base64) + len(sound.Data)
		}
	}
	if r.Batch != nil { // A query is read again with each document.
		most += len(r.Batch) * (len(r.Text()) + documentTokens)
	}
	return most
}

func (r Request) mostSoundTokens() int {
	var most int
	for _, m := range r.Messages {
		for _, sound := range m.Sounds() {
			most += int(math.Ceil(sound.Seconds/soundWindowSeconds)) * soundWindowSeconds * soundTokensPerSecond
		}
	}
	return most
}
