package vendors_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/document"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"
	"github.com/aws/smithy-go"

	"github.com/inferbench/inferbench/internal/hostedtest"
)

const profileARN = "arn:aws:bedrock:us-west-2:123456789012:inference-profile/us.amazon.nova-micro-v1:0"

func awsSettings(t *testing.T) aws.Config {
	settings, err := config.LoadDefaultConfig(t.Context(), config.WithRetryMaxAttempts(1))
	check(t, err)
	settings.HTTPClient = ownBody{settings.HTTPClient}
	return settings
}

// ownBody sends a copy of a request's body. AWS's client closes its own as soon as a reply's head has come. On loopback
// that can be before net/http has finished with it, which then drops the connection.
type ownBody struct{ aws.HTTPClient }

func (c ownBody) Do(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Body = io.NopCloser(bytes.NewReader(body))
	return c.HTTPClient.Do(request)
}

func converseInput(t *testing.T) *bedrockruntime.ConverseInput {
	use := func(id, port string) types.ContentBlock {
		input := document.NewLazyDocument(object{"port": port})
		block := types.ToolUseBlock{ToolUseId: &id, Name: new("tide"), Input: input}
		return &types.ContentBlockMemberToolUse{Value: block}
	}
	result := func(id, text string) types.ContentBlock {
		content := []types.ToolResultContentBlock{&types.ToolResultContentBlockMemberText{Value: text}}
		return &types.ContentBlockMemberToolResult{Value: types.ToolResultBlock{ToolUseId: &id, Content: content}}
	}
	image := types.ImageBlock{Format: types.ImageFormatPng, Source: &types.ImageSourceMemberBytes{Value: png}}
	return &bedrockruntime.ConverseInput{
		ModelId: new(profileARN),
		System:  []types.SystemContentBlock{&types.SystemContentBlockMemberText{Value: "Be brief."}},
		Messages: []types.Message{
			{Role: "user", Content: []types.ContentBlock{
				&types.ContentBlockMemberText{Value: "When?"}, &types.ContentBlockMemberImage{Value: image},
			}},
			{Role: "assistant", Content: []types.ContentBlock{use("c1", "Leith"), use("c2", "Wick")}},
			{Role: "user", Content: []types.ContentBlock{result("c1", "six"), result("c2", "ten")}},
		},
		InferenceConfig: &types.InferenceConfiguration{
			MaxTokens:     aws.Int32(9),
			Temperature:   aws.Float32(0.25),
			TopP:          aws.Float32(0.5),
			StopSequences: []string{"END"},
		},
		ToolConfig: &types.ToolConfiguration{
			Tools: []types.Tool{&types.ToolMemberToolSpec{Value: types.ToolSpecification{
				Name:        new("tide"),
				Description: new("Tides."),
				InputSchema: &types.ToolInputSchemaMemberJson{Value: document.NewLazyDocument(parse(t, schema))},
			}}},
			ToolChoice: &types.ToolChoiceMemberTool{Value: types.SpecificToolChoice{Name: new("tide")}},
		},
		OutputConfig: &types.OutputConfig{Effort: new("low"), TextFormat: &types.OutputFormat{
			Type: types.OutputFormatTypeJsonSchema,
			Structure: &types.OutputFormatStructureMemberJsonSchema{
				Value: types.JsonSchemaDefinition{Name: new("t"), Schema: new(schema)},
			},
		}},
	}
}

func (h *heard) addUsage(usage *types.TokenUsage) {
	h.cached = int(aws.ToInt32(usage.CacheReadInputTokens))
	h.input = int(*usage.InputTokens) + h.cached
	h.output = int(*usage.OutputTokens)
}

func converse(t *testing.T, client *bedrockruntime.Client, in *bedrockruntime.ConverseInput) (h heard, err error) {
	out, err := client.Converse(t.Context(), in)
	if err != nil {
		return h, err
	}
	for _, block := range out.Output.(*types.ConverseOutputMemberMessage).Value.Content {
		switch block := block.(type) {
		case *types.ContentBlockMemberText:
			h.text += block.Value
		case *types.ContentBlockMemberReasoningContent:
			h.reasoning += *block.Value.(*types.ReasoningContentBlockMemberReasoningText).Value.Text
		case *types.ContentBlockMemberToolUse:
			input, err := block.Value.Input.MarshalSmithyDocument()
			check(t, err)
			h.call += *block.Value.Name + string(input)
		}
	}
	want(t, "the reason to stop", out.StopReason, types.StopReasonToolUse)
	h.addUsage(out.Usage)
	return h, nil
}

func converseStream(t *testing.T, client *bedrockruntime.Client, in *bedrockruntime.ConverseInput) (heard, error) {
	var h heard
	out, err := client.ConverseStream(t.Context(), &bedrockruntime.ConverseStreamInput{
		ModelId: in.ModelId, System: in.System, Messages: in.Messages,
		InferenceConfig: in.InferenceConfig, ToolConfig: in.ToolConfig, OutputConfig: in.OutputConfig,
	})
	if err != nil {
		return h, err
	}
	for event := range out.GetStream().Events() {
		switch event := event.(type) {
		case *types.ConverseStreamOutputMemberContentBlockStart:
			h.call += *event.Value.Start.(*types.ContentBlockStartMemberToolUse).Value.Name
		case *types.ConverseStreamOutputMemberContentBlockDelta:
			h.addDelta(event.Value.Delta)
		case *types.ConverseStreamOutputMemberMessageStop:
			want(t, "the reason to stop", event.Value.StopReason, types.StopReasonToolUse)
		case *types.ConverseStreamOutputMemberMetadata:
			h.addUsage(event.Value.Usage)
		case *types.UnknownUnionMember:
			t.Errorf("AWS's client does not know the event %s", event.Tag)
		}
	}
	return h, out.GetStream().Close()
}

func (h *heard) addDelta(delta types.ContentBlockDelta) {
	switch delta := delta.(type) {
	case *types.ContentBlockDeltaMemberText:
		h.text += delta.Value
	case *types.ContentBlockDeltaMemberReasoningContent:
		h.reasoning += delta.Value.(*types.ReasoningContentBlockDeltaMemberText).Value
	case *types.ContentBlockDeltaMemberToolUse:
		h.call += *delta.Value.Input
	}
}

func TestBedrock(t *testing.T) {
	eachWay(t, func(t *testing.T, stream bool) {
		service := replying(script)
		service.Models = []string{profileARN}
		serve(t, service)
		ask := converse
		if stream {
			ask = converseStream
		}
		theirs, err := ask(t, bedrockruntime.NewFromConfig(awsSettings(t)), converseInput(t))
		check(t, err)
		want(t, "what AWS's client read", theirs, said)

		request := conversation()
		request.Fields["reasoning_effort"] = []byte(`"low"`)
		keys := map[string]string{"api": "bedrock", "model": profileARN, "stream": fmt.Sprint(stream)}
		want(t, "what we read", ours(t, keys, request), said)
		wantAlike(t, service, "X-Amz-Security-Token")
		wantSameSignature(t, service, "bedrock")
	})
}

func TestBedrockAPIKey(t *testing.T) {
	service := replying(script)
	serve(t, service)
	t.Setenv("AWS_BEARER_TOKEN_BEDROCK", hostedtest.BedrockKey)
	// AWS's client sends a key only over TLS.
	secure := httptest.NewTLSServer(service)
	defer secure.Close()
	client := bedrockruntime.NewFromConfig(awsSettings(t), func(o *bedrockruntime.Options) {
		o.BaseEndpoint = &secure.URL
		o.HTTPClient = ownBody{secure.Client()}
	})
	input := converseInput(t)
	input.OutputConfig.Effort = nil
	_, err := converseStream(t, client, input)
	check(t, err)
	keys := map[string]string{"api": "bedrock", "model": profileARN, "url": secure.URL, "insecure": "true"}
	ours(t, keys, conversation())
	wantAlike(t, service, "Authorization")
}

func TestBedrockErrors(t *testing.T) {
	failure := func(reply hostedtest.Reply, change func(*bedrockruntime.ConverseInput)) error {
		serve(t, replying(reply))
		input := converseInput(t)
		change(input)
		_, err := converseStream(t, bedrockruntime.NewFromConfig(awsSettings(t)), input)
		return err
	}
	asItIs := func(*bedrockruntime.ConverseInput) {}
	for _, reply := range []hostedtest.Reply{
		{Refusal: &hostedtest.Fault{Status: 429, Name: "ThrottlingException", Message: "Wait."}},
		{Deltas: script.Deltas, Exception: &hostedtest.Fault{Name: "throttlingException", Message: "Wait."}},
	} {
		err := failure(reply, asItIs)
		if throttled, ok := errors.AsType[*types.ThrottlingException](err); !ok || *throttled.Message != "Wait." {
			t.Errorf("throttling was read as %v", err)
		}
	}
	for name, change := range map[string]func(*bedrockruntime.ConverseInput){
		"no user at the start": func(in *bedrockruntime.ConverseInput) { in.Messages = in.Messages[1:] },
		"calls with no tools":  func(in *bedrockruntime.ConverseInput) { in.ToolConfig = nil },
		"a missing result": func(in *bedrockruntime.ConverseInput) {
			in.Messages[2].Content = in.Messages[2].Content[:1]
		},
		"blank text": func(in *bedrockruntime.ConverseInput) {
			in.Messages[0].Content[0] = &types.ContentBlockMemberText{Value: " "}
		},
	} {
		if err := failure(script, change); !errors.As(err, new(*types.ValidationException)) {
			t.Errorf("%s: %v", name, err)
		}
	}

	t.Setenv("AWS_SECRET_ACCESS_KEY", "another")
	_, err := converse(t, bedrockruntime.NewFromConfig(awsSettings(t)), converseInput(t))
	if refusal, ok := errors.AsType[smithy.APIError](err); !ok || refusal.ErrorCode() != "InvalidSignatureException" {
		t.Errorf("a wrong secret: %v", err)
	}
}
