package hostedtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

func (c *call) converse(escapedModel, operation string) {
	var request converseRequest
	fault := c.checkConverse(escapedModel, operation, &request)
	if fault != nil {
		c.refuseForAWS(fault)
		return
	}
	c.MaxTokens = 16
	if limit := request.InferenceConfig.MaxTokens; limit != nil {
		c.MaxTokens = *limit
	}
	reply := c.answer()
	switch {
	case reply.Refusal != nil:
		c.refuseForAWS(reply.Refusal)
	case operation == "converse":
		c.converseWhole(reply)
	default:
		c.converseStream(reply)
	}
}

func (c *call) checkConverse(escapedModel, operation string, request *converseRequest) *Fault {
	if operation != "converse" && operation != "converse-stream" {
		return unknownOperation
	}
	if fault := c.checkBedrockAccess(); fault != nil {
		return fault
	}
	model, err := url.PathUnescape(escapedModel)
	if err != nil || !c.hasModel(model) {
		return &Fault{http.StatusBadRequest, "ValidationException", "The provided model identifier is invalid."}
	}
	err = decodeStrictly(c.Body, request)
	if err == nil {
		err = request.check()
	}
	if err != nil {
		return &Fault{http.StatusBadRequest, "ValidationException", err.Error()}
	}
	return nil
}

func (c *call) converseWhole(reply Reply) {
	c.waitFor(reply, len(reply.Deltas)-1)
	var blocks []object
	for i, d := range reply.Deltas {
		switch {
		case d.Tool != "":
			use := object{"toolUseId": fmt.Sprint("tooluse_", i), "name": d.Tool, "input": json.RawMessage(d.Arguments)}
			blocks = append(blocks, object{"toolUse": use})
		case d.Reasoning != "":
			blocks = append(blocks, object{"reasoningContent": object{"reasoningText": object{"text": d.Reasoning}}})
		default:
			blocks = append(blocks, object{"text": d.Text})
		}
	}
	body := converseMetadata(reply)
	body["output"] = object{"message": object{"role": "assistant", "content": blocks}}
	body["stopReason"] = c.stopReason(reply)
	c.sendJSON(http.StatusOK, body)
}

// padding is cut to a length that differs from event to event.
const padding = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ012345678"

// ConverseEvent returns the nth event of a stream, with its padding.
func ConverseEvent(n int, eventType string, payload map[string]any) []byte {
	data := marshal(payload)
	return Frame(eventType, fmt.Appendf(data[:len(data)-1], `,"p":%q}`, padding[:1+n*37%len(padding)]))
}

func (c *call) converseStream(reply Reply) {
	c.w.Header().Set("Content-Type", eventStreamType)
	var sent, block int
	event := func(eventType string, payload object) {
		if strings.HasPrefix(eventType, "contentBlock") {
			payload["contentBlockIndex"] = block
		}
		c.send(ConverseEvent(sent, eventType, payload))
		sent++
	}
	event("messageStart", object{"role": "assistant"})
	for i, d := range reply.Deltas {
		c.waitFor(reply, i)
		if i > 0 && !continuesBlock(reply.Deltas[i-1], d) {
			event("contentBlockStop", object{})
			block++
		}
		delta := object{"text": d.Text}
		switch {
		case d.Tool != "":
			use := object{"toolUseId": fmt.Sprint("tooluse_", i), "name": d.Tool}
			event("contentBlockStart", object{"start": object{"toolUse": use}})
			delta = object{"toolUse": object{"input": d.Arguments}}
		case d.Reasoning != "":
			delta = object{"reasoningContent": object{"text": d.Reasoning}}
		}
		event("contentBlockDelta", object{"delta": delta})
	}
	switch {
	case reply.Exception != nil:
		c.send(exceptionFrame(reply.Exception, "message"))
	case !reply.Unfinished:
		event("contentBlockStop", object{})
		event("messageStop", object{"stopReason": c.stopReason(reply)})
		c.sleep(reply.UsageAfter)
		event("metadata", converseMetadata(reply))
	}
}

func continuesBlock(last, next Delta) bool {
	return cmp.Or(last.Tool, next.Tool) == "" && (last.Reasoning == "") == (next.Reasoning == "")
}

func (c *call) stopReason(reply Reply) string {
	switch {
	case slices.ContainsFunc(reply.Deltas, func(d Delta) bool { return d.Tool != "" }):
		return "tool_use"
	case len(reply.Deltas) >= c.MaxTokens:
		return "max_tokens"
	}
	return "end_turn"
}

func converseMetadata(reply Reply) object {
	output := len(reply.Deltas)
	fresh := reply.Input - reply.Cached
	usage := object{"inputTokens": fresh, "outputTokens": output, "totalTokens": reply.Input + output}
	if reply.Cached > 0 {
		usage["cacheReadInputTokens"] = reply.Cached
	}
	return object{"usage": usage, "metrics": object{"latencyMs": reply.First.Milliseconds()}}
}
