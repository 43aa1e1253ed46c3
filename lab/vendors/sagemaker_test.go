package vendors_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sagemakerruntime"
	"github.com/aws/aws-sdk-go-v2/service/sagemakerruntime/types"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/hostedtest"
)

const containerReply = `{"generated_text":"é six","details":{"finish_reason":"length","generated_tokens":2}}` + "\n"

func container(status int) map[string]http.Handler {
	return map[string]http.Handler{"shared/llama": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, containerReply)
	})}
}

// invoke returns the container's reply as AWS's client reads it.
func invoke(t *testing.T, stream bool) (string, error) {
	client := sagemakerruntime.NewFromConfig(awsSettings(t))
	body := fmt.Appendf(nil, `{"inputs":"When?","parameters":{"details":true,"max_new_tokens":9},"stream":%t}`, stream)
	endpoint, component, kind := new("shared"), new("llama"), new("application/json")
	if !stream {
		out, err := client.InvokeEndpoint(t.Context(), &sagemakerruntime.InvokeEndpointInput{
			EndpointName: endpoint, InferenceComponentName: component, ContentType: kind, Body: body,
		})
		if err != nil {
			return "", err
		}
		return string(out.Body), nil
	}
	input := &sagemakerruntime.InvokeEndpointWithResponseStreamInput{
		EndpointName: endpoint, InferenceComponentName: component, ContentType: kind, Body: body,
	}
	out, err := client.InvokeEndpointWithResponseStream(t.Context(), input)
	if err != nil {
		return "", err
	}
	var reply []byte
	for event := range out.GetStream().Events() {
		reply = append(reply, event.(*types.ResponseStreamMemberPayloadPart).Value.Bytes...)
	}
	return string(reply), out.GetStream().Close()
}

func TestSageMaker(t *testing.T) {
	eachWay(t, func(t *testing.T, stream bool) {
		service := &hostedtest.Service{Split: true, Endpoints: container(http.StatusOK)}
		serve(t, service)
		reply, err := invoke(t, stream)
		check(t, err)
		want(t, "what AWS's client read", reply, containerReply)

		keys := map[string]string{
			"api": "sagemaker/djl", "sagemaker_endpoint": "shared", "inference_component": "llama",
			"stream": fmt.Sprint(stream),
		}
		request := api.Request{MaxTokens: 9, Messages: []api.Message{api.TextMessage("user", "When?")}}
		want(t, "what we read", ours(t, keys, request).text, "é six")
		wantAlike(t, service, "X-Amz-Security-Token", "X-Amzn-SageMaker-Inference-Component")
		wantSameSignature(t, service, "sagemaker")
	})
}

func TestSageMakerErrors(t *testing.T) {
	eachWay(t, func(t *testing.T, stream bool) {
		serve(t, &hostedtest.Service{Endpoints: container(http.StatusUnprocessableEntity)})
		_, err := invoke(t, stream)
		if refusal, ok := errors.AsType[*types.ModelError](err); !ok || *refusal.OriginalStatusCode != 422 {
			t.Errorf("a container's refusal was read as %v", err)
		}
		serve(t, &hostedtest.Service{})
		if _, err := invoke(t, stream); !errors.As(err, new(*types.ValidationError)) {
			t.Errorf("a missing endpoint was read as %v", err)
		}
	})

	service := replying(hostedtest.Reply{Exception: &hostedtest.Fault{Name: "ModelStreamError", Message: "Broken."}})
	service.Endpoints = container(http.StatusOK)
	serve(t, service)
	_, err := invoke(t, true)
	if broken, ok := errors.AsType[*types.ModelStreamError](err); !ok || *broken.Message != "Broken." {
		t.Errorf("an exception in the stream was read as %v", err)
	}
}
