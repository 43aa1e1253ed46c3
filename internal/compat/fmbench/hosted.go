package fmbench

import (
	"slices"
	"strings"

	"github.com/inferbench/inferbench/internal/compat/pyconfig"
	"github.com/inferbench/inferbench/internal/plan"
)

func (e experiment) onBedrock() bool { return e.predictor() == "bedrock_predictor.py" }

func (e experiment) onSageMaker() bool { return e.predictor() == "sagemaker_predictor.py" }

func (e experiment) hosted() bool { return e.onBedrock() || e.onSageMaker() }

func (e experiment) predictor() string { return e.Get("inference_script").Text() }

// paidByToken reports whether the experiment's server has no hourly price.
func (e experiment) paidByToken() bool {
	return e.onBedrock() && !strings.Contains(e.Get("ep_name").Text(), ":provisioned-model/")
}

// setService sets the plan keys that every experiment on Bedrock or SageMaker has.
func (b *Benchmark) setService(v plan.Values, e experiment) {
	// Not every model or container can stream, so the config's choice stands.
	v["stream"] = e.Get("inference_spec", "stream").Bool(false)
	if region := b.region(); region != "" {
		v["region"] = region
	}
}

// setBedrock sends what FMBench does: three of the parameters, each with a default. It returns the names of others.
func (b *Benchmark) setBedrock(v plan.Values, e experiment) (unsent []string) {
	set := b.parameterSet(e)
	model := e.Get("ep_name").Need()
	b.setService(v, e)
	v["api"] = "bedrock"
	v["model"] = model
	v["ignore_eos"] = false
	v["output_tokens"] = set.Get("max_tokens").Int(100, 1)

	sampling := map[string]any{"temperature": set.Get("temperature").Float(0.1), "topP": set.Get("top_p").Float(0.9)}
	body := map[string]any{"inferenceConfig": sampling}
	if set.Get("use_boto3").Bool(false) {
		body["system"] = []any{map[string]any{"text": "You are a helpful AI assistant."}}
	} else if strings.Contains(model, "cohere") {
		delete(sampling, "topP")
	}
	v["extra_body"] = body
	return otherNames(set, "max_tokens", "temperature", "top_p", "use_boto3", "caching")
}

func otherNames(set pyconfig.Value, known ...string) []string {
	var names []string
	for name := range set.Pairs() {
		if !slices.Contains(known, name) {
			names = append(names, name)
		}
	}
	return names
}

// setSageMaker sets the plan keys of an endpoint that exists.
func (b *Benchmark) setSageMaker(v plan.Values, e experiment) {
	b.setService(v, e)
	v["api"] = "sagemaker/" + e.endpointProtocol()
	v["sagemaker_endpoint"] = e.Get("ep_name").Text()
}

// endpointProtocol returns what a SageMaker endpoint's container speaks. DJL and TGI take the same unstreamed body.
func (e experiment) endpointProtocol() string {
	switch {
	case e.Get("use_messages_api_format").Bool(false):
		return "chat"
	case strings.Contains(e.image(), "tgi"):
		return "tgi"
	}
	return "djl"
}
