package clitest

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"

	"github.com/tidwall/gjson"
)

// A Provider is a mock of a hosted service of OpenAI's chat. It bills each request as it takes it.
type Provider struct {
	// Refuse, if set, returns the message of a 400 for a body that the provider does not take.
	Refuse func(body gjson.Result) string
	// Faults, if set, makes it hard to account for: some replies end early, lack counts, break off or are throttled.
	Faults *rand.Rand
	// Took, if set, is called with the number of each request once that has been billed, from 1.
	Took func(r *http.Request, number int)

	mu     sync.Mutex
	bodies []gjson.Result
	tokens int
}

// USDPerMillion is the price of a Provider's tokens, of input and output alike.
const USDPerMillion = 1000

// Billed returns the bill so far, in dollars.
func (p *Provider) Billed() float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return float64(p.tokens) * USDPerMillion / 1e6
}

// Bodies returns all that were posted, including those that it refused.
func (p *Provider) Bodies() []gjson.Result {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.bodies
}

type fault int

const (
	noFault fault = iota
	endsEarly
	uncounted
	breaksOff
	hangsUp
	throttled
)

// A taken is a request as the provider has decided to answer it.
type taken struct {
	number, input, output int
	fault                 fault
	refusal               string
}

func (p *Provider) take(body gjson.Result) taken {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bodies = append(p.bodies, body)
	t := taken{number: len(p.bodies)}
	if p.Refuse != nil {
		t.refusal = p.Refuse(body)
	}
	if p.Faults != nil {
		t.fault = fault(p.Faults.IntN(20))
	}
	if t.refusal != "" || t.fault == throttled {
		return t
	}
	for _, content := range body.Get("messages.#.content").Array() {
		t.input += len(content.Raw) / 5
	}
	t.output = int(max(body.Get("max_tokens").Int(), body.Get("max_completion_tokens").Int()))
	if t.fault == endsEarly {
		t.output = 1
	}
	t.output *= max(1, int(body.Get("n").Int()))
	p.tokens += t.input + t.output
	return t
}

func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	text, _ := io.ReadAll(r.Body)
	body := gjson.ParseBytes(text)
	if !body.Get("messages").Exists() {
		http.NotFound(w, r)
		return
	}
	t := p.take(body)
	if p.Took != nil {
		p.Took(r, t.number)
	}
	switch {
	case t.refusal != "":
		http.Error(w, fmt.Sprintf(`{"error":{"message":%q}}`, t.refusal), http.StatusBadRequest)
		return
	case t.fault == throttled:
		w.Header().Set("Retry-After-Ms", "1")
		http.Error(w, `{"error":{"message":"Rate limit reached"}}`, http.StatusTooManyRequests)
		return
	case t.fault == hangsUp:
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for range t.output {
		fmt.Fprint(w, `data: {"choices":[{"index":0,"delta":{"content":" word"}}]}`+"\n\n")
	}
	if t.fault == breaksOff {
		return
	}
	fmt.Fprint(w, `data: {"choices":[{"index":0,"delta":{},"finish_reason":"length"}]}`+"\n\n")
	if t.fault != uncounted {
		fmt.Fprintf(w, `data: {"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`+"\n\n",
			t.input, t.output)
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}
