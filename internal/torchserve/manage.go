package torchserve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/secret"
	"github.com/inferbench/inferbench/internal/textfile"
)

// Keys are a server's tokens, one for each port.
type Keys struct{ Management, Inference string }

// ReadKeys reads a key_file.json. Its errors quote none of it.
func ReadKeys(path string) (Keys, error) {
	text, err := textfile.Read(path, 64<<10)
	if err != nil {
		return Keys{}, fmt.Errorf("read TorchServe's keys: %w", err)
	}
	keys := Keys{
		Management: gjson.GetBytes(text, "management.key").Str,
		Inference:  gjson.GetBytes(text, "inference.key").Str,
	}
	if keys.Management == "" || keys.Inference == "" || strings.ContainsAny(keys.Management+keys.Inference, "\r\n") {
		return Keys{}, fmt.Errorf("%s is not a key_file.json of TorchServe's, with a management and an inference key",
			path)
	}
	return keys, nil
}

// A Manager registers a plan's model or workflow at a management API.
type Manager struct {
	Server    plan.Server
	URL, Key  string
	Transport http.RoundTripper
}

// A RefusedError is an answer of the management API other than 200.
type RefusedError struct {
	Status  int
	Message string
}

func (e RefusedError) Error() string {
	return fmt.Sprintf("TorchServe answered %d: %.500s", e.Status, e.Message)
}

// Unregister removes what Register added, or what a failed one left behind.
func (m Manager) Unregister(ctx context.Context) error {
	if _, err := m.call(ctx, http.MethodDelete, m.entry(), nil); err != nil && !Answered(err, http.StatusNotFound) {
		return fmt.Errorf("unregister %s: %w", plan.TorchServeName, err)
	}
	return nil
}

// Answered reports whether an error is the management API's answer with that status.
func Answered(err error, status int) bool {
	refused, ok := errors.AsType[RefusedError](err)
	return ok && refused.Status == status
}

// Vacant checks that nothing is registered under our name. If something were, the server would accept a second
// version of it, and go on serving the first.
func (m Manager) Vacant(ctx context.Context) error {
	_, err := m.call(ctx, http.MethodGet, m.entry(), nil)
	if err == nil {
		return fmt.Errorf("TorchServe already has %s, which this run did not register: "+
			"unregister it, or measure it with model: %s", m.entry(), plan.TorchServeName)
	}
	if Answered(err, http.StatusNotFound) {
		return nil
	}
	return err
}

func (m Manager) collection() string {
	if m.Server.Workflow() {
		return "/workflows"
	}
	return "/models"
}

func (m Manager) entry() string { return m.collection() + "/" + plan.TorchServeName }

func (m Manager) call(ctx context.Context, method, path string, query url.Values) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(m.URL, "/")+path, nil)
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = query.Encode()
	if m.Key != "" {
		request.Header.Set("Authorization", "Bearer "+m.Key)
	}
	response, err := m.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 16<<20))
	if response.StatusCode == http.StatusOK {
		return body, err
	}
	message := cmp.Or(
		gjson.GetBytes(body, "message").Str,
		strings.TrimSpace(string(body)),
		http.StatusText(response.StatusCode),
	)
	return nil, RefusedError{response.StatusCode, secret.Mask("", secret.AnyLength(m.Key).Scrub(message))}
}

// FileURL is how the server is told of an archive on its own disk, which it copies to its store.
func FileURL(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }
