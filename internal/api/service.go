package api

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A Service is a cloud's own front to its models. It has a known address, names the model in the path, and answers
// no questions about versions, metrics or tokens.
type Service string

// The services. The values of AWS's two are the names that their requests are signed for.
const (
	Bedrock   Service = "bedrock"
	SageMaker Service = "sagemaker"
	Gemini    Service = "gemini"
)

// OnAWS reports whether the service is one of Amazon's.
func (s Service) OnAWS() bool { return s == Bedrock || s == SageMaker }

// KeyVariables are where the service's own clients look for an API key, in their order.
func (s Service) KeyVariables() []string {
	return map[Service][]string{
		Bedrock: {"AWS_BEARER_TOKEN_BEDROCK"},
		Gemini:  {"GOOGLE_API_KEY", "GEMINI_API_KEY"},
	}[s]
}

// serviceCalls match the end of a whole address, as a service's manual gives it.
var serviceCalls = map[Service]*regexp.Regexp{
	Bedrock:   regexp.MustCompile(`/model/(.+)/converse(?:-stream)?/*$`),
	SageMaker: regexp.MustCompile(`/endpoints/([^/]+)/invocations(?:-response-stream)?/*$`),
	Gemini:    regexp.MustCompile(`/models(?:/([^/:]+)(?::\w+)?)?/*$`),
}

// CutCall takes the service's own part off an unescaped path, and returns the model or endpoint that it names.
func (s Service) CutCall(path string) (base, name string) {
	match := serviceCalls[s].FindStringSubmatch(path)
	if match == nil {
		return path, ""
	}
	return strings.TrimSuffix(path, match[0]), match[1]
}

// A StatusError is a failure with the HTTP status that it stands for, whichever status the reply had.
type StatusError struct {
	Status  int
	Message string
}

func (e StatusError) Error() string { return e.Message }

// awsStatuses are for the errors whose own status misleads. Throttling may come as a 400 or inside a stream, and a
// model that is still loading is refused with a 429, though no quota was reached.
var awsStatuses = map[string]int{
	"throttlingexception":           http.StatusTooManyRequests,
	"servicequotaexceededexception": http.StatusTooManyRequests,
	"modelnotreadyexception":        http.StatusServiceUnavailable,
}

// AWSError describes an error of AWS by its name and its body. The status is 0 for one inside a stream.
func AWSError(status int, name, body string) error {
	name, _, _ = strings.Cut(name, ":")
	name = name[strings.LastIndexByte(name, '#')+1:]
	message := fmt.Sprintf("%s: %s", name, Explain(body))
	meant := awsStatuses[strings.ToLower(name)]
	if valid(body) && meant == 0 {
		// The service passes on a refusal of the model's own server as a 424, or inside the stream.
		original := int(gjson.Get(body, "[OriginalStatusCode,originalStatusCode].0").Int())
		refused := original >= http.StatusBadRequest && original < 600
		if refused && (status != 0 || original == http.StatusTooManyRequests) {
			meant = original
		}
	}
	switch {
	case meant != 0:
		return StatusError{Status: meant, Message: message}
	case status != 0:
		return StatusError{Status: status, Message: message}
	}
	return ServerError(message)
}

// AWSErrorName returns the name that a refusal has if it is AWS's, and otherwise nothing.
func AWSErrorName(header http.Header, body string) string {
	name := header.Get("X-Amzn-Errortype")
	if name == "" && valid(body) {
		return gjson.Get(body, "__type").Str
	}
	return name
}

const checkAWSCredentials = "Check the AWS credentials or the API key, the region, and this machine's clock."

// serviceAdvice is for the services' errors, by the words that name them.
var serviceAdvice = []struct{ words, advice string }{
	{"UnrecognizedClientException", checkAWSCredentials},
	{"InvalidSignatureException", checkAWSCredentials},
	{"ExpiredTokenException", "Renew the AWS credentials."},
	{"AccessDeniedException", "Check that the AWS identity or the API key may invoke this model in this region."},
	{"ResourceNotFoundException", "Check --model and --region."},
	{"ValidationException", "Check --model, --region and the request, which --dry-run shows."},
	{"ValidationError: Endpoint", "Check --sagemaker-endpoint or --model, and --region."},
	{"API key not valid", "Put a valid key in GEMINI_API_KEY, or name its place with --api-key-env or --api-key-file."},
}

// escapeSegment escapes all but the unreserved characters, as AWS's clients do with a name in a path.
func escapeSegment(name string) string {
	var escaped strings.Builder
	for _, c := range []byte(name) {
		alphanumeric := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		if alphanumeric || strings.IndexByte("-._~", c) >= 0 {
			escaped.WriteByte(c)
		} else {
			fmt.Fprintf(&escaped, "%%%02X", c)
		}
	}
	return escaped.String()
}

// alternate sorts messages for a service that has only two roles, which must take turns. It returns the system's text
// and the turns. The messages of one role in a row, such as the results of parallel tool calls, become one turn.
// Blank text is left out, since the services refuse it.
func alternate(messages []Message) (system []string, turns []Message) {
	for _, m := range messages {
		parts := slices.DeleteFunc(slices.Clone(m.Parts), func(part Part) bool {
			return part.Kind == TextPart && strings.TrimSpace(part.Text) == ""
		})
		role := "user"
		if m.Role == "assistant" {
			role = m.Role
		}
		instructs := m.Role == "system" || m.Role == "developer"
		onlyText := !slices.ContainsFunc(parts, func(part Part) bool { return part.Kind != TextPart })
		last := len(turns) - 1
		switch {
		case len(parts) == 0:
		case instructs && onlyText:
			system = append(system, m.Text())
		case last >= 0 && turns[last].Role == role:
			turns[last].Parts = append(turns[last].Parts, parts...)
		default:
			turns = append(turns, Message{Role: role, Parts: parts})
		}
	}
	return system, turns
}

// textBlocks returns each text as an object of its own.
func textBlocks(texts []string) []object {
	blocks := make([]object, len(texts))
	for i, text := range texts {
		blocks[i] = object{"text": text}
	}
	return blocks
}
