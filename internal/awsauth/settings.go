// Package awsauth finds AWS's settings and credentials as its own tools do, and signs requests with them.
package awsauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
)

// retrieveLimit leaves time for a credential process that asks its user something.
const retrieveLimit = time.Minute

// ErrNoCredentials says that nothing was set up, as against credentials that could not be had.
var ErrNoCredentials = errors.New("no AWS credentials: set AWS_PROFILE, " +
	"or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or run aws configure")

// Settings are those of the environment and of AWS's files.
type Settings struct{ aws.Config }

// Load reads the settings. An empty region stands for theirs, and if they name none, there is none.
func Load(ctx context.Context, region string) (Settings, error) {
	loaded, err := config.LoadDefaultConfig(ctx, config.WithRegion(region))
	if err != nil {
		return Settings{}, fmt.Errorf("read the AWS settings: %w", err)
	}
	return Settings{loaded}, nil
}

// Retrieve returns the credentials that the settings lead to.
func (s Settings) Retrieve(ctx context.Context) (aws.Credentials, error) {
	limited, cancel := context.WithTimeout(ctx, retrieveLimit)
	defer cancel()
	credentials, err := s.Credentials.Retrieve(limited)
	switch {
	case err == nil:
		return credentials, nil
	case ctx.Err() != nil:
		return credentials, ctx.Err()
	case aws.IsCredentialsProvider(s.Credentials, (*ec2rolecreds.Provider)(nil)):
		// An instance's own role is the SDK's last resort, so nothing else was set up.
		return credentials, ErrNoCredentials
	case errors.As(err, new(*processcreds.ProviderError)) && strings.Contains(err.Error(), "process output:"):
		// The SDK's message quotes all that the process printed, and so its keys.
		return credentials, errors.New("get the AWS credentials: the profile's credential_process " +
			"printed something other than one JSON object in AWS's format")
	}
	return credentials, fmt.Errorf("get the AWS credentials: %w", err)
}

// services has the SDK's id and the start of the host's name of each service that is called, by its signing name.
var services = map[string]struct{ id, host string }{
	"bedrock":   {"Bedrock Runtime", "bedrock-runtime"},
	"sagemaker": {"SageMaker Runtime", "runtime.sagemaker"},
	"ecr":       {"ECR", "api.ecr"},
	"pricing":   {"Pricing", "api.pricing"},
}

// Endpoint returns the address that the settings give a service, such as by AWS_ENDPOINT_URL, or else its own in
// their region. It is empty if they have neither.
func (s Settings) Endpoint(ctx context.Context, service string) string {
	known := services[service]
	configured := cmp.Or(s.serviceEndpoint(ctx, known.id), aws.ToString(s.BaseEndpoint))
	switch {
	case configured != "" || s.Region == "":
		return configured
	case strings.HasPrefix(s.Region, "cn-"):
		return fmt.Sprintf("https://%s.%s.amazonaws.com.cn", known.host, s.Region)
	}
	return fmt.Sprintf("https://%s.%s.amazonaws.com", known.host, s.Region)
}

// OnlyEC2IsRedirected reports whether EC2 has an address of the user's, and a service has none. The account may then
// be a made-up one, of which AWS knows nothing.
func (s Settings) OnlyEC2IsRedirected(ctx context.Context, service string) bool {
	return s.serviceEndpoint(ctx, "EC2") != "" && s.serviceEndpoint(ctx, services[service].id) == ""
}

// serviceEndpoint returns what is set for one service alone. The SDK keeps this step inside each service's client.
func (s Settings) serviceEndpoint(ctx context.Context, id string) string {
	type endpointSource interface {
		GetIgnoreConfiguredEndpoints(context.Context) (ignore, found bool, err error)
		GetServiceBaseEndpoint(ctx context.Context, id string) (endpoint string, found bool, err error)
	}
	var first string
	var decided bool // whether to ignore configured endpoints
	for _, source := range s.ConfigSources {
		endpoints, ok := source.(endpointSource)
		if !ok {
			continue
		}
		// The SDK's two sources, the environment and the files, return no errors.
		ignore, found, _ := endpoints.GetIgnoreConfiguredEndpoints(ctx)
		if ignore && !decided {
			return ""
		}
		decided = decided || found
		endpoint, _, _ := endpoints.GetServiceBaseEndpoint(ctx, id)
		// The environment's address for all services outranks the files' for one.
		first = cmp.Or(first, endpoint, os.Getenv("AWS_ENDPOINT_URL"))
	}
	return first
}

var regionalHost = regexp.MustCompile(`\.([a-z]+(?:-[a-z]+)+-\d+)\.(?:vpce\.)?(?:amazonaws\.com(?:\.cn)?|api\.aws)$`)

// RegionOf returns the region in the name of one of AWS's hosts, and nothing for any other.
func RegionOf(hostname string) string {
	match := regionalHost.FindStringSubmatch(strings.ToLower(hostname))
	if match == nil {
		return ""
	}
	return match[1]
}
