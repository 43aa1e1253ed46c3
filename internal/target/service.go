package target

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/awsauth"
	"github.com/inferbench/inferbench/internal/plan"
)

const geminiURL = "https://generativelanguage.googleapis.com"

var errNoRegion = errors.New("no AWS region: pass --region, or set AWS_REGION")

// keyVariable returns the environment variable whose key goes to the server when the plan names none.
// No key meant for one provider goes to another's service.
func keyVariable(s plan.Server) string {
	if s.Service() == "" && s.AWSSign == "" {
		return api.Lookup(s.API).KeyVariable()
	}
	for _, variable := range s.Service().KeyVariables() {
		if os.Getenv(variable) != "" {
			return variable
		}
	}
	return ""
}

// needsSignature reports whether requests are signed for AWS, given the cell's API key.
func needsSignature(s plan.Server, key string) bool {
	return s.SigningName() != "" && key == "" && !s.Headers.Has("Authorization")
}

// locateService gives the cell its service's address, if it has no URL. It returns the AWS settings if requests are to
// be signed. It contacts nobody.
func locateService(cell *plan.Cell) (*awsauth.Settings, error) {
	s := &cell.Server
	if s.Service() == api.Gemini && s.URL == "" {
		s.URL = cmp.Or(os.Getenv("GOOGLE_GEMINI_BASE_URL"), geminiURL)
		return nil, checkAddress(s.URL, "GOOGLE_GEMINI_BASE_URL")
	}
	if s.SigningName() == "" {
		return nil, nil
	}
	key, err := APIKey(*cell)
	if err != nil {
		return nil, err
	}
	region, err := givenRegion(*s)
	if err != nil {
		return nil, err
	}
	settings, err := awsauth.Load(context.Background(), region)
	if err != nil {
		return nil, err
	}
	s.URL = cmp.Or(s.URL, settings.Endpoint(context.Background(), s.SigningName()))
	signs := needsSignature(*s, key)
	if s.URL == "" || signs && settings.Region == "" {
		return nil, errNoRegion
	}
	if err := checkAddress(s.URL, "AWS_ENDPOINT_URL, or endpoint_url in the AWS settings,"); err != nil || !signs {
		return nil, err
	}
	return &settings, nil
}

// checkAddress does not quote the address, which may hold a password.
func checkAddress(address, source string) error {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return fmt.Errorf("%s must be an address that begins with http:// or https://", source)
	}
	return nil
}

// givenRegion returns the region that the plan names, as such or in the URL.
func givenRegion(s plan.Server) (string, error) {
	var inURL string
	if u, err := url.Parse(s.URL); err == nil {
		inURL = awsauth.RegionOf(u.Hostname())
	}
	if s.Region != "" && inURL != "" && inURL != s.Region {
		return "", fmt.Errorf("the region is %s, but the URL is in %s", s.Region, inURL)
	}
	return cmp.Or(s.Region, inURL), nil
}

// CheckRemoteSigning refuses a cell that a machine launched for it could not sign. A remote host signs with its own
// credentials: ours never leave this machine.
func CheckRemoteSigning(cell plan.Cell, key string) error {
	s, instance := cell.Server, cell.Host.EC2
	if s.SigningName() == "" || instance.InstanceType == "" {
		return nil
	}
	region, err := givenRegion(s)
	signs := needsSignature(s, key)
	switch {
	case err != nil:
		return err
	case region == "" && (signs || s.URL == ""):
		return errors.New("a new instance has no AWS settings: name the service's region with --region")
	case signs && instance.InstanceProfile == "":
		return errors.New("a remote host signs requests with its own AWS credentials: give it ec2.instance_profile")
	}
	return nil
}

// findCredentials fails if no request to a cloud's service could be let in.
func (c *Client) findCredentials(ctx context.Context, s plan.Server) error {
	if c.aws != nil {
		var err error
		c.signer, err = awsauth.NewSigner(ctx, *c.aws, s.SigningName())
		if errors.Is(err, awsauth.ErrNoCredentials) && c.service == api.Bedrock {
			return fmt.Errorf("%w\nOr put a Bedrock API key in AWS_BEARER_TOKEN_BEDROCK", err)
		}
		return err
	}
	// A gateway may need no key.
	atGoogle := c.service == api.Gemini && strings.HasSuffix(c.base.Hostname(), ".googleapis.com")
	credential := cmp.Or(c.header.Get("X-Goog-Api-Key"), c.header.Get("Authorization"), c.base.Query().Get("key"))
	if atGoogle && credential == "" {
		return errors.New("no API key for Gemini: set GEMINI_API_KEY, or pass --api-key-env or --api-key-file\n" +
			"For Vertex AI, pass --header 'Authorization: Bearer ${TOKEN}'")
	}
	return nil
}

// Signer returns nil unless requests are to be signed for AWS.
func (c *Client) Signer() *awsauth.Signer { return c.signer }

func (c *Client) signQuestion(request *http.Request, body []byte) error {
	if c.signer == nil {
		return nil
	}
	hash := sha256.Sum256(body)
	signature, err := c.signer.Sign(request.Context(), request, hash[:], time.Now())
	maps.Copy(request.Header, signature)
	return err
}

var (
	// altSSE is in Gemini's whole addresses, and the protocol adds it again where it belongs.
	altSSE         = regexp.MustCompile(`(^|&)alt=sse(&|$)`)
	vertexLocation = regexp.MustCompile(`/locations/[^/]+$`)
)

// serviceRoot returns the escaped path that a service's own paths go below, given that of its URL.
func serviceRoot(given string, s plan.Server) string {
	root := strings.TrimRight(given, "/")
	if s.Path != "" {
		return escapePath(root)
	}
	root, _ = s.Service().CutCall(root)
	if s.Service() == api.Gemini && !versioned.MatchString(root) {
		root += "/v1beta"
	}
	if vertexLocation.MatchString(root) {
		root += "/publishers/google"
	}
	return escapePath(root)
}
