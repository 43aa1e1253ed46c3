package hostedtest

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/aws/smithy-go/eventstream"
)

const eventStreamType = "application/vnd.amazon.eventstream"

var unknownOperation = &Fault{http.StatusNotFound, "UnknownOperationException", "Unknown operation"}

// Frame returns an event of AWS's binary streams.
func Frame(eventType string, payload []byte) []byte {
	return frame(payload, ":event-type", eventType, ":content-type", "application/json", ":message-type", "event")
}

func exceptionFrame(f *Fault, messageField string) []byte {
	payload := marshal(object{messageField: f.Message})
	return frame(payload, ":exception-type", f.Name, ":content-type", "application/json", ":message-type", "exception")
}

func frame(payload []byte, headers ...string) []byte {
	message := eventstream.Message{Payload: payload}
	for i := 0; i < len(headers); i += 2 {
		message.Headers.Set(headers[i], eventstream.StringValue(headers[i+1]))
	}
	var encoded bytes.Buffer
	_ = eventstream.NewEncoder().Encode(&encoded, message) // A buffer does not fail.
	return encoded.Bytes()
}

func (c *call) refuseForAWS(f *Fault) {
	c.w.Header().Set("X-Amzn-Errortype", f.Name+":http://internal.amazon.com/coral/com.amazon.coral.service/")
	c.sendJSON(f.Status, object{"message": f.Message})
}

var authorization = regexp.MustCompile(
	`^AWS4-HMAC-SHA256 Credential=([^/]+)/(\S+), SignedHeaders=(\S+), Signature=([0-9a-f]{64})$`)

// checkSignature works out Signature Version 4 anew from the request as it arrived.
func (c *call) checkSignature(service string) *Fault {
	denied := func(name, format string, args ...any) *Fault {
		return &Fault{http.StatusForbidden, name, fmt.Sprintf(format, args...)}
	}
	match := authorization.FindStringSubmatch(c.Header.Get("Authorization"))
	if match == nil {
		return denied("MissingAuthenticationTokenException", "Missing Authentication Token")
	}
	keyID, scope, signedHeaders, signature := match[1], match[2], match[3], match[4]
	if keyID != AccessKeyID || c.Header.Get("X-Amz-Security-Token") != SessionToken {
		return denied("UnrecognizedClientException", "The security token included in the request is invalid.")
	}
	stamp := c.Header.Get("X-Amz-Date")
	signedAt, err := time.Parse("20060102T150405Z", stamp)
	if err != nil || time.Since(signedAt).Abs() > 5*time.Minute {
		return denied("InvalidSignatureException", "Signature expired: %s", stamp)
	}
	region := Region
	if service == "pricing" {
		region = "us-east-1" // Region has no price list.
	}
	steps := []string{stamp[:8], region, service, "aws4_request"}
	if scope != strings.Join(steps, "/") || !strings.Contains(";"+signedHeaders+";", ";host;") {
		return denied("InvalidSignatureException", "Credential should be scoped to a valid region and service.")
	}

	canonical := c.canonicalRequest(signedHeaders)
	toSign := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", stamp, scope, sha256.Sum256([]byte(canonical)))
	key := []byte("AWS4" + SecretKey)
	for _, step := range append(steps, toSign) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(step))
		key = mac.Sum(nil)
	}
	if fmt.Sprintf("%x", key) != signature {
		// As in AWS's own message, the session token is in this.
		return denied("InvalidSignatureException", "The request signature we calculated does not match the "+
			"signature you provided.\n\nThe Canonical String for this request should have been\n'%s'", canonical)
	}
	return nil
}

var reserved = regexp.MustCompile(`[^-A-Za-z0-9._~/]`)

func (c *call) canonicalRequest(signedHeaders string) string {
	path, _, _ := strings.Cut(c.URI, "?")
	path = reserved.ReplaceAllStringFunc(path, func(s string) string { return fmt.Sprintf("%%%02X", s) })
	lines := []string{c.r.Method, path, strings.ReplaceAll(c.r.URL.Query().Encode(), "+", "%20")}
	for name := range strings.SplitSeq(signedHeaders, ";") {
		value := strings.Join(c.Header.Values(name), ",")
		if name == "host" {
			value = c.Host
		}
		lines = append(lines, name+":"+strings.Join(strings.Fields(value), " "))
	}
	lines = append(lines, "", signedHeaders, fmt.Sprintf("%x", sha256.Sum256(c.Body)))
	return strings.Join(lines, "\n")
}

// checkBedrockAccess takes an API key or a signature.
func (c *call) checkBedrockAccess() *Fault {
	key, isKey := strings.CutPrefix(c.Header.Get("Authorization"), "Bearer ")
	switch {
	case !isKey:
		return c.checkSignature("bedrock")
	case key != BedrockKey:
		return &Fault{http.StatusForbidden, "AccessDeniedException", "Authentication failed: invalid API key"}
	}
	return nil
}

func (c *call) openAI() {
	if fault := c.checkBedrockAccess(); fault != nil {
		c.refuseForAWS(fault)
		return
	}
	c.r.Body = io.NopCloser(bytes.NewReader(c.Body))
	http.StripPrefix("/openai", c.service.OpenAI).ServeHTTP(c.w, c.r)
}
