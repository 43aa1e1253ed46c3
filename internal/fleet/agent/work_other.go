//go:build !unix

package agent

import (
	"context"
	"errors"
	"io"
)

func reapOrphans()                                  {}
func working(string) bool                           { return false }
func start(string, io.Reader) error                 { return errors.ErrUnsupported }
func work(context.Context, string, io.Reader) error { return errors.ErrUnsupported }
func guardSteps(string, io.Reader) error            { return errors.ErrUnsupported }
