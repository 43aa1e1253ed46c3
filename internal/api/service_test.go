package api

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"testing"
)

func FuzzPaddingChangesNoConverseEvent(f *testing.F) {
	for _, payload := range []string{
		`{"contentBlockIndex":0,"delta":{"text":"a"},"p":"abc"}`,
		`{"p":"abc","delta":{"text":"a"}}`,
		`{"delta":{"text":",\"p\":\""},"p":"a\"}"}`,
		`{"delta":{"toolUse":{"input":{"q":1,"p":"a"}}},"p":""}`,
		`{"start":{"toolUse":{"name":"f"}},"p":"a"}`,
		`{"stopReason":"max_tokens","p":"a"}`,
		`{"usage":{"inputTokens":3,"outputTokens":2,"totalTokens":9},"p":"a"}`,
		`{"delta":{"text":"a"},"p":"`,
	} {
		f.Add([]byte(payload))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		message := ConverseMessage("contentBlockDelta", slices.Clone(payload))
		if !json.Valid(payload) {
			return
		}
		var padded, cut Reply
		padded.Reset()
		cut.Reset()
		paddedErr := bedrock.Read(&padded, payload)
		cutErr := bedrock.Read(&cut, message)
		if paddedErr != nil && cutErr != nil {
			return // Their messages may quote the padding.
		}
		if got, want := stateOf(cut, cutErr), stateOf(padded, paddedErr); got != want {
			t.Fatalf("%q is read as\n%s\nbut with its padding as\n%s", message, got, want)
		}
	})
}

func FuzzAWSErrorsStayFailures(f *testing.F) {
	f.Add("ThrottlingException:http://internal/", `{"message":"Wait."}`, true)
	f.Add("", `{"__type":"com.amazon#ModelError","OriginalStatusCode":503}`, false)
	f.Add("modelStreamErrorException", `{"originalStatusCode":200}`, true)
	f.Fuzz(func(t *testing.T, header, body string, inStream bool) {
		status := http.StatusFailedDependency
		if inStream {
			status = 0
		}
		err := AWSError(status, AWSErrorName(http.Header{"X-Amzn-Errortype": {header}}, body), body)
		refused, hasStatus := errors.AsType[StatusError](err)
		if hasStatus && (refused.Status < 400 || refused.Status > 599) {
			t.Fatalf("%q with %q has the status %d", header, body, refused.Status)
		}
		if !hasStatus && (!inStream || !errors.As(err, new(ServerError))) {
			t.Fatalf("%q with %q gives %#v", header, body, err)
		}
	})
}
