package target

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/secret"
	"github.com/inferbench/inferbench/internal/textfile"
	"github.com/inferbench/inferbench/internal/wire"
)

const maxKeyFile = 64 << 10

// authorize sets the headers that may be secret, and notes their values for Scrub.
func (c *Client) authorize(cell plan.Cell) error {
	key, err := APIKey(cell)
	if err != nil {
		return err
	}
	fromFile, err := torchServeKeys(cell)
	if err != nil {
		return err
	}
	key = cmp.Or(fromFile.Inference, key)
	protocol := api.Lookup(cell.Server.API)
	c.header = protocol.Header(key)
	if key != "" && protocol.AlsoBearer(c.base.Hostname()) {
		c.header.Set("Authorization", "Bearer "+key)
	}
	if component := cell.Server.InferenceComponent; component != "" {
		c.header.Set("X-Amzn-SageMaker-Inference-Component", component)
	}
	keys := append(cell.Secrets(), key)
	var secrets []string

	if user := c.base.User; user != nil {
		c.header.Set("Authorization", wire.BasicAuth(user))
		password, _ := user.Password()
		keys = append(keys, password, c.header.Get("Authorization"))
		c.base.User = nil
	}
	plan.HideQuery(c.base.RawQuery+"&"+c.ownQuery, func(_, value string) string {
		plain, _ := url.QueryUnescape(value) // A value with a bad escape is hidden as it was written.
		secrets = append(secrets, value, plain)
		return ""
	})
	c.keys = secret.New(keys...)
	c.secrets = c.keys.With(secrets...)
	return c.setHeaders(cell.Server.Headers)
}

// setHeaders adds the user's headers, and notes their values for Scrub.
func (c *Client) setHeaders(headers plan.Headers) error {
	for name, template := range headers {
		value, err := expandHeader(name, template)
		if err != nil {
			return err
		}
		c.header.Set(name, value)
		lastWord := value[strings.LastIndexByte(value, ' ')+1:] // the token of "Bearer token"
		c.secrets = c.secrets.With(value, lastWord)
		if value != template {
			c.keys = c.keys.With(value, lastWord)
		}
	}
	return nil
}

// expandHeader fills in each ${VAR} of a header's value.
func expandHeader(name, template string) (string, error) {
	var err error
	value := plan.Variable.ReplaceAllStringFunc(template, func(reference string) string {
		variable := plan.Variable.FindStringSubmatch(reference)[1]
		if os.Getenv(variable) == "" {
			err = fmt.Errorf("the header %s needs the environment variable %s, which is not set", name, variable)
		}
		return os.Getenv(variable)
	})
	return value, err
}

// APIKey returns the key in the file or variable that the cell names, else the one in the protocol's usual variable.
// Only a key that was asked for by name must be there.
func APIKey(cell plan.Cell) (string, error) {
	s := cell.Server
	place := s.APIKeyEnv
	// Azure takes its key in a header of its own, and wants no other beside it.
	if place == "" && !s.IsTorchServe() && !s.Headers.Has("api-key") {
		place = keyVariable(s)
	}
	key := os.Getenv(place)
	if s.APIKeyFile != "" {
		place = cell.Path(s.APIKeyFile)
		text, err := textfile.Read(place, maxKeyFile)
		if err != nil {
			return "", fmt.Errorf("read the API key: %w", err)
		}
		key = string(text)
	}
	key = strings.TrimSpace(key)
	named := s.APIKeyFile != "" || s.APIKeyEnv != ""
	if named && key == "" || strings.ContainsAny(key, "\r\n") {
		return "", fmt.Errorf("%s must hold the API key, on one line", place)
	}
	return key, nil
}
