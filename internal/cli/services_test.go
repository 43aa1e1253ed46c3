package cli_test

import (
	"net/http"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/hostedtest"
)

// A cloud is the mock of every service, with a simulated engine as SageMaker's container and Bedrock's OpenAI route.
type cloud struct {
	*hostedtest.Service
	url string
}

func newCloud(t *testing.T) cloud { return newCloudThat(t, nil) }

func newCloudThat(t *testing.T, answers func(hostedtest.Request) hostedtest.Reply) cloud {
	engine := clitest.Engine(t)
	service := &hostedtest.Service{
		Endpoints: map[string]http.Handler{"chat": hostedtest.Container(engine, "/v1/chat/completions")},
		OpenAI:    engine,
		Answer:    answers,
	}
	return cloud{service, clitest.Serve(t, service)}
}

// run has the addresses, the region and the credentials in its environment, where the settings given replace them.
func (c cloud) run(t *testing.T, flags string, settings ...string) *clitest.Process {
	t.Helper()
	flags = strings.ReplaceAll(flags, "URL", c.url)
	args := strings.Fields("run --out out --requests 2 --warmup 0 --output-tokens 8 " + flags)
	p := clitest.Command(t, args...).With(hostedtest.Env(c.url)...)
	p.With("GOOGLE_GEMINI_BASE_URL="+c.url, "GEMINI_API_KEY="+hostedtest.GeminiKey).With(settings...).Wait()
	wantUnsaid(t, p, hostedtest.AccessKeyID, hostedtest.SecretKey, hostedtest.SessionToken,
		hostedtest.BedrockKey, hostedtest.GeminiKey)
	return p
}

const noAWSKeys = "AWS_ACCESS_KEY_ID= AWS_SECRET_ACCESS_KEY= AWS_SESSION_TOKEN="

func TestServicesAreMeasuredAndKeepTheirSecrets(t *testing.T) {
	for _, c := range []struct{ flags, settings, path string }{
		{"--api bedrock --model a.b:0 --images synthetic --turns 2", "", "/model/a.b%3A0/converse-stream"},
		{"--api bedrock --url URL/model/m/converse --stream=false",
			noAWSKeys + " AWS_REGION= AWS_BEARER_TOKEN_BEDROCK=" + hostedtest.BedrockKey, "/model/m/converse"},
		{"--api sagemaker --sagemaker-endpoint chat", "", "/endpoints/chat/invocations-response-stream"},
		{"--url URL/openai/v1 --aws-sign bedrock", "", "/openai/v1/chat/completions"},
		{"--api gemini --model m --images synthetic --turns 2", "", "/v1beta/models/m:streamGenerateContent?alt=sse"},
	} {
		t.Run(c.flags, func(t *testing.T) {
			cloud := newCloud(t)
			settings := strings.Fields(c.settings)
			cloud.run(t, c.flags+" --dry-run", settings...).Want(0, c.path)
			for _, request := range cloud.Requests() {
				if request.URI == c.path {
					t.Error("the dry run sent a request")
				}
			}

			p := cloud.run(t, c.flags+" --json", settings...).Want(0)
			cell := p.Results().Cells[0]
			if cell.Requests.OK < 2 || cell.Requests.Failed > 0 || int(cell.Tokens.Output) != 8*cell.Requests.OK {
				t.Errorf("got %+v and %+v", cell.Requests, cell.Tokens)
			}
			clitest.WantReplayable(t, filepath.Join(p.Dir, "out"))
		})
	}
}

func TestAStreamThatIsThrottledAfterItsOutputIsPaidFor(t *testing.T) {
	for api, name := range map[string]string{"bedrock": "throttlingException", "gemini": "RESOURCE_EXHAUSTED"} {
		c := newCloudThat(t, func(r hostedtest.Request) hostedtest.Reply {
			reply := hostedtest.Words(r.MaxTokens)
			reply.Exception = &hostedtest.Fault{Status: http.StatusTooManyRequests, Name: name, Message: "slow down"}
			return reply
		})
		// A reply costs $8.
		c.run(t, "--model m --usd-per-million-output 1000000 --max-usd 10 --api "+api).Want(1, "Spent $8.00")
		if sent := len(c.Requests()); sent != 1 {
			t.Errorf("%s: %d requests under a cap that allows one", api, sent)
		}
	}
}

func TestOnlyARequestThatWasTurnedAwayIsFree(t *testing.T) {
	for fault, usd := range map[hostedtest.Fault]float64{
		{Status: 429, Name: "ThrottlingException"}:         0,
		{Status: 400, Name: "ValidationException"}:         0,
		{Status: 503, Name: "ServiceUnavailableException"}: 0,
		{Status: 408, Name: "ModelTimeoutException"}:       16,
		{Status: 424, Name: "ModelErrorException"}:         16,
		{Status: 500, Name: "InternalServerException"}:     16,
	} {
		c := newCloudThat(t, func(hostedtest.Request) hostedtest.Reply { return hostedtest.Reply{Refusal: &fault} })
		r := c.run(t, "--api bedrock --model m --usd-per-million-output 1000000 --json").Want(1).Results()
		if spent := r.Cells[0].SpentUSD; spent != usd {
			t.Errorf("two of %s cost $%g, want $%g", fault.Name, spent, usd)
		}
	}
}

func TestBadInputForServicesSendsNothing(t *testing.T) {
	cloud := newCloud(t)
	for _, c := range []struct{ flags, settings, says string }{
		{"--api bedrock --model m", noAWSKeys, "AWS_BEARER_TOKEN_BEDROCK"},
		{"--api sagemaker --sagemaker-endpoint chat", noAWSKeys, "no AWS credentials"},
		{"--api bedrock --model m", "AWS_REGION=", "no AWS region"},
		{"--api bedrock --model m", noAWSKeys + " AWS_PROFILE=absent", "absent"},
		{"--api bedrock --model m", "AWS_ENDPOINT_URL=" + strings.TrimPrefix(cloud.url, "http://"), "http://"},
		{"--api bedrock --model m --region Oregon", "", "not a region"},
		{"--api bedrock", "", "needs the model's id"},
		{"--api bedrock --model m --url URL/model/other/converse", "", `the address of "other"`},
		{"--api bedrock --model m --sagemaker-endpoint chat", "", "needs the protocol sagemaker"},
		{"--api sagemaker", "", "name the SageMaker endpoint"},
		{"--api sagemaker --model meta/llama", "", "no name in SageMaker"},
		{"--api sagemaker --sagemaker-endpoint chat --api-key-env GEMINI_API_KEY", "", "signed with the AWS"},
		{"--api gemini --model m --region us-west-2", "", "needs the protocol bedrock"},
	} {
		cloud.run(t, c.flags, strings.Fields(c.settings)...).Want(2, c.says)
	}
	if sent := cloud.Requests(); len(sent) > 0 {
		t.Errorf("%s was sent", sent[0].URI)
	}
}

// AWS quotes the session token when it refuses a signature.
func TestARefusedSignatureShowsNoCredential(t *testing.T) {
	newCloud(t).run(t, "--api bedrock --model m", "AWS_SECRET_ACCESS_KEY=another-secret").
		Want(1, "InvalidSignatureException", "clock")
}

// AWS's library quotes what a credential process printed, if that is no JSON.
func TestABrokenCredentialProcessShowsNoCredential(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the process is a shell's command")
	}
	printed := clitest.File(t, "printed", `Signed in. {"Version": 1, "SecretAccessKey": "`+hostedtest.SecretKey+`"}`)
	config := clitest.File(t, "config", "[default]\ncredential_process = cat "+printed+"\n")
	settings := append(strings.Fields(noAWSKeys), "AWS_CONFIG_FILE="+config)
	newCloud(t).run(t, "--api bedrock --model m", settings...).Want(2, "credential_process")
}
