package api

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// ErrMalformed marks a message that is not in the protocol.
var ErrMalformed = errors.New("the reply is not valid JSON")

// A shapeError is a message that is JSON, but not what the protocol sends.
type shapeError string

func (e shapeError) Error() string      { return string(e) }
func (shapeError) Is(target error) bool { return target == ErrMalformed }

// lacks reports that a message is without something that the protocol promises.
func lacks(what string, message gjson.Result) error {
	return shapeError(fmt.Sprintf("the reply lacks %s: %s", what, formOf(message.Raw)))
}

// A ServerError is a failure that the server reported inside a reply.
type ServerError string

func (e ServerError) Error() string { return string(e) }

// withErrorCheck makes a protocol's reader. It returns any error that a message reports in the usual places, and
// gives the other messages to read.
func withErrorCheck(read func(r *Reply, message gjson.Result) error) func(*Reply, string) error {
	return func(r *Reply, data string) error {
		message := gjson.Parse(data)
		for key, value := range message.ForEach {
			switch key.Str {
			case "error":
				if err := reportedError(value); err != nil {
					return err
				}
			case "object", "type":
				if value.Str == "error" {
					return ServerError(Explain(data))
				}
			}
		}
		return read(r, message)
	}
}

// reportedError returns the error in an "error" field's value, if it holds one.
func reportedError(value gjson.Result) error {
	if value.Str == "" && !value.IsObject() {
		return nil
	}
	return ServerError(Explain(value.Raw))
}

// Explain finds the message in a server's error body, and puts it on one line. The result shares no memory with body.
func Explain(body string) string {
	words := strings.Fields(errorMessage(body))
	return strings.Clone(strings.Join(words, " "))
}

// errorMessage returns the first string that is in one of the usual places, or else the whole body.
func errorMessage(body string) string {
	if !valid(body) {
		return body
	}
	for _, path := range []string{"error.message", "error", "message", "Message", "detail", "@this"} {
		message := gjson.Get(body, path).Str
		if message != "" {
			return message
		}
	}
	return body
}
