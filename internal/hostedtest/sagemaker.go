package hostedtest

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
)

const maxSageMakerBody = 6 << 20

func (c *call) invoke(endpoint, operation string) {
	name := strings.TrimSuffix(endpoint+"/"+c.Header.Get("X-Amzn-Sagemaker-Inference-Component"), "/")
	container := c.service.Endpoints[name]
	reply := c.answer()
	fault := c.checkSignature("sagemaker")
	switch {
	case operation != "invocations" && operation != "invocations-response-stream":
		fault = unknownOperation
	case fault != nil:
	case container == nil:
		fault = &Fault{http.StatusBadRequest, "ValidationError", fmt.Sprintf("Endpoint %s not found.", name)}
	case len(c.Body) > maxSageMakerBody:
		fault = &Fault{http.StatusBadRequest, "ValidationError", "The body must be at most 6291456 bytes."}
	default:
		fault = reply.Refusal
	}
	if fault != nil {
		c.refuseForAWS(fault)
		return
	}

	// The container sees none of the headers that the API does not list.
	request := httptest.NewRequestWithContext(c.r.Context(), http.MethodPost, "/invocations", bytes.NewReader(c.Body))
	request.Header.Set("Content-Type", c.Header.Get("Content-Type"))
	out := &containerOutput{ResponseRecorder: httptest.NewRecorder(), call: c, streams: operation != "invocations"}
	container.ServeHTTP(out, request)
	switch {
	case out.Code >= http.StatusBadRequest:
		c.w.Header().Set("X-Amzn-Errortype", "ModelError")
		c.sendJSON(http.StatusFailedDependency, object{
			"Message":            fmt.Sprintf("Received error (%d) from primary with message %q.", out.Code, out.Body),
			"OriginalStatusCode": out.Code,
			"OriginalMessage":    out.Body.String(),
		})
	case !out.streams:
		c.w.Header().Set("Content-Type", out.Header().Get("Content-Type"))
		c.send(out.Body.Bytes())
	case reply.Exception != nil:
		c.send(exceptionFrame(reply.Exception, "Message"))
	}
}

// A containerOutput frames what a container writes to a stream, and holds back anything else.
type containerOutput struct {
	*httptest.ResponseRecorder
	call    *call
	streams bool
}

func (o *containerOutput) Write(data []byte) (int, error) {
	if !o.streams || o.Code >= http.StatusBadRequest {
		return o.ResponseRecorder.Write(data)
	}
	header := o.call.w.Header()
	header.Set("Content-Type", eventStreamType)
	header.Set("X-Amzn-Sagemaker-Content-Type", o.Header().Get("Content-Type"))
	for part := range o.call.pieces(data) {
		o.call.send(frame(part,
			":event-type", "PayloadPart", ":content-type", "application/octet-stream", ":message-type", "event"))
	}
	return len(data), nil
}

// WriteString keeps the recorder's own from taking bytes that belong in the stream.
func (o *containerOutput) WriteString(text string) (int, error) { return o.Write([]byte(text)) }

// Container returns a container that serves its invocations at another path of a server, as vLLM's does.
func Container(server http.Handler, path string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = path
		server.ServeHTTP(w, r)
	})
}
