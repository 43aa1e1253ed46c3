package campaign

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/plan"
)

// askLimit bounds a question to the server that is not part of the load.
const askLimit = 5 * time.Second

// reach checks that something listens at the target.
func (t *target) reach(ctx context.Context) error {
	endpoint, err := t.endpoint("", "")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	if err = endpoint.Reach(ctx); err == nil {
		return nil
	}
	fix := "Check --url, and that the server is running."
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		fix = "Name the certificate to trust with --ca-cert, or pass --insecure."
	} else if errors.As(err, new(tls.RecordHeaderError)) {
		fix = "The server does not speak HTTPS: use http:// in --url."
	} else if t.base.Scheme == "https" && strings.HasPrefix(err.Error(), "TLS") {
		fix = "If the server does not speak HTTPS, use http:// in --url."
	}
	return fmt.Errorf("cannot reach %s: %w\n%s", t, err, fix)
}

// A refusedError is an answer other than 200 to a question.
type refusedError struct {
	status  int
	message string
}

func (e refusedError) Error() string { return fmt.Sprintf("HTTP %d: %.300s", e.status, e.message) }

// ask makes a request that is not part of the load: a GET, or with a body a POST.
func (t *target) ask(ctx context.Context, path string, body io.Reader) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, t.url(path).String(), body)
	if err != nil {
		return nil, errors.New(t.scrub(err.Error()))
	}
	request.Header, request.Host = t.header.Clone(), t.header.Get("Host")
	request.Header["Idempotency-Key"] = nil // not sent, but lets a question go again if its connection was stale
	response, err := t.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, 64<<20))
	if response.StatusCode != http.StatusOK {
		return nil, refusedError{response.StatusCode, t.scrub(api.Explain(string(answer)))}
	}
	return answer, err
}

// findModel returns the name to send: the one asked for if the server has it, else the first that it lists.
func (t *target) findModel(ctx context.Context, s plan.Server) (string, error) {
	switch protocol := api.Lookup(s.API); {
	case s.Model != "" && (!s.CheckModel || !protocol.Lists), !protocol.NeedsModel:
		return s.Model, nil
	case !protocol.Lists:
		return "", fmt.Errorf("the protocol %s needs the model's name: pass --model", s.API)
	}
	answer, err := t.ask(ctx, "/v1/models", nil)
	if refused, ok := errors.AsType[refusedError](err); ok && refused.status == http.StatusUnauthorized {
		return "", fmt.Errorf("%s answered %w\n%s", t, err, api.Advice(refused.status, ""))
	}
	var listed []string
	for _, name := range gjson.GetBytes(answer, `[data.#.id,data.#.aliases].@flatten:{"deep":true}`).Array() {
		if name.Str != "" && !slices.Contains(listed, name.Str) {
			listed = append(listed, name.Str)
		}
	}
	switch {
	case s.Model == "" && listed == nil:
		return "", fmt.Errorf("%s names no model at /v1/models: %w\nCheck --url, or name the model with --model", t, cmp.Or(err, errors.New("the list is empty")))
	case s.Model == "":
		return listed[0], nil
	case listed != nil && !slices.Contains(listed, s.Model) && !slices.Contains(listed, s.Model+":latest"):
		return "", fmt.Errorf("%s has no model %q; it lists %.500s\nUse one of those, or pass --check-model=false", t, s.Model, strings.Join(listed, ", "))
	}
	return s.Model, nil
}

// Where engines tell their versions: vLLM, llama.cpp, Ollama, SGLang (new and old) and TGI.
var versionPlaces = [][2]string{
	{"/version", "version"}, {"/props", "build_info"}, {"/api/version", "version"},
	{"/server_info", "version"}, {"/get_server_info", "version"}, {"/info", "version"},
}

// findVersion returns nothing for an engine that does not tell.
func (t *target) findVersion(ctx context.Context) (version string, isTGI bool) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for _, place := range versionPlaces {
		answer, _ := t.ask(ctx, place[0], nil)
		if version := gjson.GetBytes(answer, place[1]).Str; version != "" {
			return fmt.Sprintf("%.100s", version), gjson.GetBytes(answer, "router").Str == "text-generation-router"
		}
	}
	return "", false
}

// lengthField is the user's name for the output limit, or else the one to give a server that refuses chat's two at once.
func (t *target) lengthField(s plan.Server) string {
	switch {
	case s.LengthField != "" || s.API != "chat":
		return s.LengthField
	case t.isTGI:
		return "max_tokens" // the only one that its older releases know
	case strings.EqualFold(t.base.Hostname(), "api.openai.com"):
		return "max_completion_tokens" // the only one that its reasoning models take
	}
	return ""
}

// meet checks that the server is there, and learns its model and version.
func (t *target) meet(ctx context.Context, cell plan.Cell) (err error) {
	s := cell.Server
	if err := t.reach(ctx); err != nil {
		return err
	}
	if s.IsTorchServe() {
		if t.model = s.Model; s.Managed() {
			return nil
		}
		return t.meetTorchServe(ctx, cell)
	}
	if t.model, err = t.findModel(ctx, s); err == nil && s.PostPath() != "" {
		t.version, t.isTGI = t.findVersion(ctx)
	}
	return err
}
