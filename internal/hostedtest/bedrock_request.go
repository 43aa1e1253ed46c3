package hostedtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// A converseRequest has the fields of Converse. The mock refuses any other, where the service might ignore it.
type converseRequest struct {
	Messages []struct {
		Role    string
		Content []converseBlock
	}
	System          []converseBlock
	InferenceConfig struct {
		MaxTokens         *int
		Temperature, TopP float64
		StopSequences     []string
	}
	ToolConfig *struct {
		Tools []struct {
			ToolSpec struct {
				Name        string
				Description *string
				Strict      bool
				InputSchema struct{ JSON object }
			}
		}
		ToolChoice struct {
			Auto, Any *struct{}
			Tool      *struct{ Name string }
		}
	}
	OutputConfig struct {
		Effort     string
		TextFormat struct {
			Type      string
			Structure struct {
				JSONSchema struct{ Schema, Name, Description string }
			}
		}
	}
	ServiceTier                                   struct{ Type string }
	PerformanceConfig                             struct{ Latency string }
	AdditionalModelRequestFields, RequestMetadata json.RawMessage
}

type converseBlock struct {
	Text         *string
	Image, Audio *struct {
		Format string
		Source struct{ Bytes []byte }
	}
	ToolUse *struct {
		ToolUseID, Name string
		Input           object
	}
	ToolResult *struct {
		ToolUseID string
		Content   []converseBlock
	}
	CachePoint *struct{ Type, TTL string }
}

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

func (r *converseRequest) check() error {
	limit := r.InferenceConfig.MaxTokens
	switch {
	case len(r.Messages) == 0 || r.Messages[0].Role != "user":
		return errors.New("a conversation must start with a user message")
	case limit != nil && *limit < 1:
		return errors.New("inferenceConfig.maxTokens must be at least 1")
	case r.ToolConfig != nil && len(r.ToolConfig.Tools) == 0:
		return errors.New("toolConfig.tools must have at least 1 member")
	}
	var errs []error
	for _, block := range r.System {
		errs = append(errs, block.check())
	}
	return errors.Join(append(errs, r.checkTools(), r.checkMessages())...)
}

func (r *converseRequest) checkTools() error {
	if r.ToolConfig == nil {
		return nil
	}
	for _, tool := range r.ToolConfig.Tools {
		spec := tool.ToolSpec
		emptyDescription := spec.Description != nil && *spec.Description == ""
		if !toolName.MatchString(spec.Name) || emptyDescription || spec.InputSchema.JSON["type"] != "object" {
			return fmt.Errorf("the toolSpec of %q is invalid", spec.Name)
		}
	}
	return nil
}

func (r *converseRequest) checkMessages() error {
	var awaited []string // the ids of the calls in the message before
	for i, message := range r.Messages {
		if message.Role != []string{"user", "assistant"}[i%2] {
			return errors.New("a conversation must alternate between user and assistant roles")
		}
		if len(message.Content) == 0 {
			return fmt.Errorf("the content field in the Message object at messages.%d is empty", i)
		}
		var calls, results []string
		for _, block := range message.Content {
			if err := block.check(); err != nil {
				return fmt.Errorf("messages.%d: %w", i, err)
			}
			if block.ToolUse != nil {
				calls = append(calls, block.ToolUse.ToolUseID)
			}
			if block.ToolResult != nil {
				results = append(results, block.ToolResult.ToolUseID)
			}
		}
		slices.Sort(calls)
		slices.Sort(results)
		switch {
		case calls != nil && r.ToolConfig == nil:
			return errors.New("the toolConfig field must be defined when using toolUse and toolResult content blocks")
		case !slices.Equal(results, awaited):
			return fmt.Errorf("expected toolResult blocks at messages.%d.content for the ids %q", i, awaited)
		}
		awaited = calls
	}
	return nil
}

func (b converseBlock) check() error {
	set := []bool{
		b.Text != nil, b.Image != nil, b.Audio != nil, b.ToolUse != nil, b.ToolResult != nil, b.CachePoint != nil,
	}
	set = slices.DeleteFunc(set, func(isSet bool) bool { return !isSet })
	switch {
	case len(set) != 1:
		return errors.New("a ContentBlock must set exactly one key")
	case b.Text != nil && strings.TrimSpace(*b.Text) == "":
		return errors.New("the text field in a ContentBlock is blank")
	case b.Image != nil && http.DetectContentType(b.Image.Source.Bytes) != "image/"+b.Image.Format:
		return errors.New("the image does not match its format")
	case b.ToolUse != nil && b.ToolUse.Input == nil:
		return errors.New("toolUse.input must be a JSON object")
	}
	return nil
}
