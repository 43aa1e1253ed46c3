package torchserve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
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

// Register returns once the workers have loaded the archive, which is a URL as the server sees it.
func (m Manager) Register(ctx context.Context, archive string) error {
	query := url.Values{"url": {archive}}
	settings := m.Server.TorchServe
	if m.Server.Workflow() {
		query.Set("workflow_name", plan.TorchServeName)
	} else {
		query.Set("model_name", plan.TorchServeName)
		query.Set("initial_workers", strconv.Itoa(settings.Workers))
		query.Set("batch_size", strconv.Itoa(settings.BatchSize))
		query.Set("max_batch_delay", strconv.FormatInt(settings.BatchDelay.Milliseconds(), 10))
		query.Set("synchronous", "true")
	}
	if err := m.call(ctx, http.MethodPost, m.collection()+"?"+query.Encode()); err != nil {
		return fmt.Errorf("register %s: %w", plan.PublicURL(archive), err)
	}
	return nil
}

// Unregister removes what Register added.
func (m Manager) Unregister(ctx context.Context) error {
	if err := m.call(ctx, http.MethodDelete, m.entry()); err != nil {
		return fmt.Errorf("unregister %s: %w", plan.TorchServeName, err)
	}
	return nil
}

// Vacant checks that nothing is registered under our name. If something were, the server would accept a second
// version of it, and go on serving the first.
func (m Manager) Vacant(ctx context.Context) error {
	err := m.call(ctx, http.MethodGet, m.entry())
	if err == nil {
		return fmt.Errorf("TorchServe already has %s, which this run did not register: "+
			"unregister it, or measure it with model: %s", m.entry(), plan.TorchServeName)
	}
	if refused, ok := errors.AsType[RefusedError](err); ok && refused.Status == http.StatusNotFound {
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

func (m Manager) call(ctx context.Context, method, path string) error {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(m.URL, "/")+path, nil)
	if err != nil {
		return err
	}
	if m.Key != "" {
		request.Header.Set("Authorization", "Bearer "+m.Key)
	}
	response, err := m.Transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 16<<10)) // the status alone will do
	message := cmp.Or(
		gjson.GetBytes(body, "message").Str,
		strings.TrimSpace(string(body)),
		http.StatusText(response.StatusCode),
	)
	return RefusedError{response.StatusCode, secret.AnyLength(m.Key).Scrub(message)}
}

// FileURL is how the server is told of an archive on its own disk, which it copies to its store.
func FileURL(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }
