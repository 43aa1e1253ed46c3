package transport

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/inferbench/inferbench/internal/api"
	"github.com/inferbench/inferbench/internal/awsauth"
)

// SignForAWS returns the Signer that signs each request as it is about to be sent.
func SignForAWS(signer *awsauth.Signer) Signer {
	return func(ctx context.Context, r Unsigned) (http.Header, error) {
		request := &http.Request{Method: r.Method, URL: r.URL, Header: r.Header, ContentLength: int64(r.Body.Size())}
		return signer.Sign(ctx, request, r.BodyHash, time.Now())
	}
}

// body returns the reply's body as the model's server wrote it. SageMaker puts a stream into frames of its own.
func (c *connection) body() io.Reader {
	config := &c.transport.config
	if config.Protocol.Service == api.SageMaker && config.Options.Stream {
		return &c.events
	}
	return c.exchange
}

// nextConverseMessage skips the events that hold no message.
func (c *connection) nextConverseMessage() ([]byte, error) {
	for {
		eventType, payload, err := c.events.Next()
		if err != nil {
			return nil, err
		}
		if message := api.ConverseMessage(eventType, payload); message != nil {
			return message, nil
		}
	}
}
