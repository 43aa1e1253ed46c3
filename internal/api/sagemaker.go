package api

import (
	"cmp"
	"maps"
	"slices"
)

// SageMakerPrefix begins the name of a protocol whose bodies go to a SageMaker endpoint, as in sagemaker/djl.
const SageMakerPrefix = "sagemaker/"

// onSageMaker holds each protocol that a container may speak, inside SageMaker's calls.
var onSageMaker = map[string]*Protocol{}

func init() {
	for name, p := range protocols {
		if p.Service == "" {
			onSageMaker[SageMakerPrefix+name] = insideSageMaker(p)
		}
	}
	protocols["sagemaker"] = onSageMaker[SageMakerPrefix+"chat"]
}

// SageMakerNames lists the protocols inside SageMaker's calls, which Names leaves out.
func SageMakerNames() []string { return slices.Sorted(maps.Keys(onSageMaker)) }

// insideSageMaker returns the protocol that posts a container's bodies to InvokeEndpoint, or to its stream.
func insideSageMaker(container *Protocol) *Protocol {
	p := *container
	p.Service = SageMaker
	p.Lists = false
	p.authorize = nil
	p.Path = func(o Options) string {
		path := "/endpoints/" + escapeSegment(cmp.Or(o.Endpoint, o.Model)) + "/invocations"
		if o.Stream {
			return path + "-response-stream"
		}
		return path
	}
	if p.Framing == SSE {
		p.Framing = LooseSSE // DJL's containers stream chat as JSON lines.
	}
	p.build = func(o Options, r Request) object {
		body := container.build(o, r)
		if o.Endpoint == "" {
			delete(body, "model") // It names the endpoint, and a container would refuse it as an unknown model.
		}
		if container == &tgi {
			body["stream"] = o.Stream // Elsewhere its path says so.
		}
		return body
	}
	return &p
}
