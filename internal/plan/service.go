package plan

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/inferbench/inferbench/internal/api"
)

var (
	regionName = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)+$`)
	// sageMakerName is the form of an endpoint's name, and of an inference component's.
	sageMakerName = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?$`)
)

// Service returns the cloud's service that the protocol is for, if it is for one.
func (s Server) Service() api.Service { return api.Lookup(s.API).Service }

// SigningName returns the AWS service that requests are signed for, or nothing. Bedrock takes a key as well.
func (s Server) SigningName() string {
	if s.Service().OnAWS() {
		return string(s.Service())
	}
	return s.AWSSign
}

func (c *Cell) resolveService() *keyError {
	s := &c.Server
	service := s.Service()
	mustSign := service == api.SageMaker || s.AWSSign != ""
	if err := c.check(
		onlyIf(service == "", "does not apply to the protocol "+s.API+", which is for a hosted service",
			"engine", "command", "image", "aws_sign"),
		onlyIf(!s.Managed(), "is for a server that already runs", "aws_sign"),
		onlyIf(s.SigningName() != "", "needs the protocol bedrock or sagemaker, or aws_sign; "+
			"an EC2 host's region is ec2.region", "region"),
		onlyIf(service == api.SageMaker, "needs the protocol sagemaker",
			"sagemaker_endpoint", "inference_component"),
		onlyIf(!mustSign, "does not apply to requests that are signed with the AWS credentials",
			"api_key_env", "api_key_file"),
	); err != nil {
		return err
	}
	if err := s.takeNameFromURL(); err != nil {
		return err
	}
	const nameRule = "%.100q is no name in SageMaker, which has up to 63 letters, digits and inner hyphens"
	endpoint := cmp.Or(s.SageMakerEndpoint, s.Model)
	switch {
	case s.Region != "" && !regionName.MatchString(s.Region):
		return invalid("region", "%.100q is not a region such as us-east-1", s.Region)
	case mustSign && s.Headers.Has("Authorization"):
		return invalid("headers", "Authorization would be replaced by the AWS signature")
	case c.Unsupported != "" || service == "":
		return nil
	case service == api.SageMaker && endpoint == "":
		return invalid("sagemaker_endpoint", "missing: name the SageMaker endpoint, which must exist")
	case service == api.SageMaker && !sageMakerName.MatchString(endpoint):
		return invalid("sagemaker_endpoint", nameRule, endpoint)
	case s.InferenceComponent != "" && !sageMakerName.MatchString(s.InferenceComponent):
		return invalid("inference_component", nameRule, s.InferenceComponent)
	case endpoint == "":
		return invalid("model", "missing: the protocol %s needs the model's id", s.API)
	}
	return nil
}

// takeNameFromURL takes the model or endpoint that a service's whole address names.
func (s *Server) takeNameFromURL() *keyError {
	address, ok := parseHTTP(s.URL)
	if !ok || s.Service() == "" || s.Path != "" {
		return nil
	}
	_, name := s.Service().CutCall(address.Path)
	given := cmp.Or(s.SageMakerEndpoint, s.Model)
	switch {
	case name == "" || name == strings.TrimPrefix(given, "models/"):
	case given == "":
		s.Model = name
	case s.Service() == api.SageMaker && s.SageMakerEndpoint == "":
		s.SageMakerEndpoint = name
	default:
		return invalid("url", "is the address of %.100q, not of %.100q: give only the part before that", name, given)
	}
	return nil
}

// IsSageMakerName reports whether an endpoint can have that name.
func IsSageMakerName(name string) bool { return sageMakerName.MatchString(name) }
