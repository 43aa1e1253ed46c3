package trial

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/awsauth"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/secret"
	"github.com/inferbench/inferbench/internal/target"
	"github.com/inferbench/inferbench/internal/transport"
	"github.com/inferbench/inferbench/internal/workload"
)

const (
	// previewed is how many requests of a cell are shown.
	previewed = 3
	// maxPreviewedBody is far above any prompt. It bounds a raw body.
	maxPreviewedBody = 4 << 20
	// placeholderReply takes the place of the server's reply in a conversation's later turns.
	placeholderReply = "(the server's reply)"
)

// A Request is one as it would be sent, but with its secrets hidden and its media shortened.
type Request struct {
	// Class is set in a mix.
	Class   string   `json:"class,omitempty"`
	Method  string   `json:"method"`
	URL     string   `json:"url"`
	Headers []string `json:"headers"`
	Body    string   `json:"body"`
}

// Preview returns the first measured requests of a cell, and sends none of them. The salt is the run's.
func Preview(
	ctx context.Context, cell plan.Cell, client *target.Client, w Workload, salt string, watcher Watcher,
) ([]Request, error) {
	repeat := repeatOf(cell, cmp.Or(cell.Salt, salt), 0)
	if w.classes != nil {
		return previewMix(ctx, client, w, repeat, watcher)
	}
	return previewRepeat(ctx, cell, client, w, repeat, watcher)
}

func previewRepeat(
	ctx context.Context, cell plan.Cell, client *target.Client, w Workload, repeat Repeat, watcher Watcher,
) ([]Request, error) {
	clients := []*target.Client{client}
	j, err := newJob(ctx, cell, clients, w, repeat, watcher)
	defer j.close()
	if err != nil {
		return nil, err
	}
	carrier, err := newTransport(cell, "", clients, repeat)
	if err != nil {
		return nil, err
	}
	first, err := j.firstRequests()
	if err != nil {
		return nil, err
	}
	var shown []Request
	for _, request := range first {
		preview, err := carrier.Preview(ctx, request)
		if err != nil {
			return nil, err
		}
		shown = append(shown, public(preview, cell.Server, client))
	}
	return shown, nil
}

// firstRequests follows each session in turn, as one slot would.
func (j *job) firstRequests() ([]api.Request, error) {
	var requests []api.Request
	sessions := min(cmp.Or(j.Measured.Requests, previewed), previewed)
	for index := 0; index < sessions && len(requests) < previewed; index++ {
		session, err := j.Measured.Source(index)
		if err != nil {
			return nil, err
		}
		steps := []workload.Step{session.First()}
		for len(steps) > 0 && len(requests) < previewed {
			step := steps[0]
			steps = steps[1:]
			if step.Err != nil {
				return nil, step.Err
			}
			requests = append(requests, step.Request)
			if step.Continues {
				reply := workload.Reply{ID: step.ID, Turn: step.Turn, Answer: placeholderReply}
				steps = append(steps, session.Next(reply)...)
			}
		}
	}
	return requests, nil
}

func public(p transport.Preview, s plan.Server, client *target.Client) Request {
	address := client.ScrubKeys(plan.ShownURL(p.URL))
	shown := Request{Method: p.Method, URL: address, Body: publicBody(p.Body, client)}
	for _, field := range p.Header {
		shown.Headers = append(shown.Headers, field.Name+": "+publicHeader(field, s))
	}
	return shown
}

// publicHeader hides, however short it is, the value of each header that carries a key or that the user gave.
func publicHeader(field transport.Field, s plan.Server) string {
	protocol := api.Lookup(s.API)
	carriesKey := protocol.Header("a key").Get(field.Name) != protocol.Header("").Get(field.Name)
	authorizes := strings.HasSuffix(strings.ToLower(field.Name), "authorization") || field.Name == awsauth.TokenHeader
	given := s.Headers.Has(field.Name) && !strings.EqualFold(field.Name, "Content-Type")
	if !carriesKey && !authorizes && !given {
		return field.Value
	}
	if scheme, _, _ := strings.Cut(field.Value, " "); scheme == "Bearer" || scheme == "Basic" {
		return scheme + " " + secret.Redacted
	}
	return secret.Redacted
}

// base64Media matches an encoded image: no prompt has so long a word. The smallest PNG takes 90 characters.
var base64Media = regexp.MustCompile(`[A-Za-z0-9+/]{88,}=*`)

// formSound ends the fields of a transcription's form, which its sound follows.
var formSound = regexp.MustCompile(`\r\nContent-Type: audio/\w+\r\n\r\n`)

func publicBody(body []byte, client *target.Client) string {
	if found := formSound.FindIndex(body); found != nil {
		fields := bytes.ReplaceAll(body[:found[1]], []byte("\r\n"), []byte("\n"))
		return fmt.Sprintf("%s…(%d bytes in all)", publicBody(fields, client), len(body))
	}
	if !utf8.Valid(body) || bytes.IndexByte(body, 0) >= 0 {
		return fmt.Sprintf("(%d bytes of binary data)", len(body))
	}
	text := base64Media.ReplaceAllStringFunc(client.ScrubKeys(string(body)), func(media string) string {
		return fmt.Sprintf("%.16s…(%d characters)", media, len(media))
	})
	if len(text) > maxPreviewedBody {
		return fmt.Sprintf("%s…(%d bytes in all)", strings.ToValidUTF8(text[:maxPreviewedBody], ""), len(body))
	}
	return text
}
