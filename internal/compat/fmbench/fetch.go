package fmbench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/compat"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/textfile"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

const (
	// Prefix begins the name of one of FMBench's own configs.
	Prefix = "fmbench:"
	// URLVariable is the environment variable that says where those configs are, in place of upstreamURL.
	URLVariable = "INFERBENCH_FMBENCH_URL"

	upstreamURL = "https://raw.githubusercontent.com/aws-samples/foundation-model-benchmarking-tool" +
		"/refs/heads/main/fmbench/configs/"
)

// Remote reports whether a name stands for a download.
func Remote(name string) bool {
	return strings.HasPrefix(name, Prefix) || strings.HasPrefix(name, "http://") || strings.HasPrefix(name, "https://")
}

// Public returns a name without the parts of a URL that may be secret.
func Public(name string) string {
	if strings.Contains(name, "://") {
		return plan.PublicURL(name)
	}
	return name
}

// Fetch returns the text of a path, a URL or an fmbench: name.
func Fetch(ctx context.Context, name string) (string, error) {
	if strings.HasPrefix(name, "s3://") {
		return "", fmt.Errorf("%s: inferbench does not read S3: copy the file here", name)
	}
	if !Remote(name) {
		text, err := textfile.Read(name, yamlfile.MaxBytes)
		return string(text), err
	}
	address := name
	if relative, ok := strings.CutPrefix(name, Prefix); ok {
		joined, err := url.JoinPath(cmp.Or(os.Getenv(URLVariable), upstreamURL), relative)
		if err != nil {
			return "", fmt.Errorf("%s is not a URL", URLVariable)
		}
		address = joined
	}
	text, err := download(ctx, address)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err // A url.Error quotes the whole URL, which may hold a secret.
	}
	if err != nil {
		return "", fmt.Errorf("get %s: %w", Public(address), err)
	}
	return text, nil
}

func download(ctx context.Context, address string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("HTTP %s", response.Status)
	}
	text, err := io.ReadAll(io.LimitReader(textfile.Decode(response.Body, nil), yamlfile.MaxBytes+1))
	if len(text) > yamlfile.MaxBytes {
		return "", fmt.Errorf("it is over the limit of %d KiB", yamlfile.MaxBytes>>10)
	}
	return string(text), err
}

// Cache saves a text in the user's cache folder and returns its path, for plan keys that take a file.
// The same text always gets the same path. The file is never removed, so the text must hold no secret.
func Cache(name, text string) (string, error) { return compat.Cache("fmbench", name, text) }

func save(path, text string) error {
	return store.WriteFile(path, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}
