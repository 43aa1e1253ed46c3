package kube

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/inferbench/inferbench/internal/fleet"
)

const (
	// watchInterval is how often a long command's pod is checked: a stream to a dead node never ends by itself.
	watchInterval = 15 * time.Second
	// exitKilled is the exit code of a command whose container has ended under it.
	exitKilled = 137
)

// A pod is a fleet.Preinstalled machine.
type pod struct {
	*client
	job, name, container string
}

// shardPods are the pods of an Indexed Job.
type shardPods struct {
	*pod
	members []fleet.Machine
}

func (c shardPods) Members() []fleet.Machine { return c.members }

func (p *pod) Paths() (program, dir string) { return binary, workDir }

func (p *pod) Close() { p.http.CloseIdleConnections() }

// Exec streams both ways over a connection of its own.
func (p *pod) Exec(ctx context.Context, argv []string, stdin io.Reader, stdout io.Writer) error {
	streaming, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go p.watch(streaming, stop)
	var stderr tailBuffer
	streams := remotecommand.StreamOptions{
		Stdout: stoppingWriter{streaming: streaming, stop: stop, to: cmp.Or(stdout, io.Discard)},
		Stderr: &stderr,
	}
	if stdin != nil {
		streams.Stdin = stoppingReader{stop: stop, from: stdin}
	}
	err := p.stream(streaming, argv, streams)
	if streaming.Err() != nil || err == nil {
		return cmp.Or(ctx.Err(), context.Cause(streaming))
	}
	checks := 1
	if exit, ok := errors.AsType[exec.CodeExitError](err); ok {
		err = &fleet.ExitError{Code: exit.Code, Stderr: stderr.String()}
		if exit.Code == exitKilled {
			checks = 10 // the pod's status follows a moment later
		}
	}
	if gone := p.pollGone(ctx, checks); gone != nil {
		return gone
	}
	return err
}

// watch stops a command if its pod goes. It returns once ctx has ended.
func (p *pod) watch(ctx context.Context, stop func(error)) {
	for pause(ctx, watchInterval) == nil {
		if err := p.knownGone(ctx); err != nil {
			stop(err)
		}
	}
}

// pollGone returns ErrGone if one of that many checks finds the pod gone.
func (p *pod) pollGone(ctx context.Context, checks int) error {
	for check := 1; ; check++ {
		gone := p.knownGone(ctx)
		if gone != nil || check == checks {
			return gone
		}
		if pause(ctx, 300*time.Millisecond) != nil {
			return gone
		}
	}
}

// stream does as kubectl does: WebSocket, or SPDY where that is refused.
func (p *pod) stream(ctx context.Context, argv []string, streams remotecommand.StreamOptions) error {
	u := p.url(url.Values{
		"container": {p.container},
		"command":   argv,
		"stdin":     {strconv.FormatBool(streams.Stdin != nil)},
		"stdout":    {"true"},
		"stderr":    {"true"},
	}, "pods", p.name, "exec")
	executor, err := remotecommand.NewWebSocketExecutor(p.config, http.MethodGet, u.String())
	if err == nil {
		err = executor.StreamWithContext(ctx, streams)
	}
	if httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err) {
		executor, err = remotecommand.NewSPDYExecutor(p.config, http.MethodPost, u)
		if err == nil {
			err = executor.StreamWithContext(ctx, streams)
		}
	}
	return err
}

// read returns nil for a pod that does not exist.
func (p *pod) read(ctx context.Context) (*core.Pod, error) {
	current := new(core.Pod)
	err := p.call(ctx, http.MethodGet, p.url(nil, "pods", p.name), nil, current)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return current, err
}

// knownGone returns ErrGone if the cluster says that the pod has gone.
func (p *pod) knownGone(ctx context.Context) error {
	current, err := p.read(ctx)
	if err != nil {
		return nil //nolint:nilerr // A cluster that is out of reach says nothing of the pod.
	}
	return p.checkAlive(ctx, p.job, p.name, current)
}

// A stoppingReader ends a command when its input fails. client-go would only log the error, and go on.
type stoppingReader struct {
	stop func(error)
	from io.Reader
}

func (in stoppingReader) Read(b []byte) (int, error) {
	n, err := in.from.Read(b)
	if err != nil && !errors.Is(err, io.EOF) {
		in.stop(err)
	}
	return n, err
}

// A stoppingWriter does the same for its output.
type stoppingWriter struct {
	streaming context.Context
	stop      func(error)
	to        io.Writer
}

func (out stoppingWriter) Write(b []byte) (int, error) {
	if err := out.streaming.Err(); err != nil {
		return 0, err // Exec may have returned, and then its caller owns the writer again
	}
	n, err := out.to.Write(b)
	if err != nil {
		out.stop(err)
	}
	return n, err
}

// A tailBuffer keeps the end of what is written to it.
type tailBuffer struct {
	mu   sync.Mutex
	text []byte
}

func (t *tailBuffer) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, b...)
	t.text = t.text[max(0, len(t.text)-2048):]
	return len(b), nil
}

func (t *tailBuffer) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(string(t.text))
}
