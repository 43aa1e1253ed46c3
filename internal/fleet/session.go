package fleet

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/fleet/agent"
	"github.com/inferbench/inferbench/internal/secret"
)

const (
	// reconnectFor is how long a machine may be out of reach before it is given up.
	reconnectFor = 10 * time.Minute
	// windDown is how long stopping a job and fetching its last results may take.
	windDown = 2 * time.Minute
	// maxRestarts is how often a job that was cut off is started again.
	maxRestarts = 3
	// maxFailures is how often a command may fail, over a connection that holds, before it is given up.
	maxFailures = 3
)

// A Session is a machine with our binary on it. Each of its methods outlasts a dropped connection.
type Session struct {
	Machine Machine
	Lease   *Lease
	// Binary is our program there, and Dir the lease's own folder there.
	Binary, Dir string

	// selfEnding says that the machine ends itself once its work has been over for long enough.
	selfEnding bool
	secrets    secret.Scrubber
	// gpus is how many the machine should have.
	gpus int
	// setUnused records whether there is nothing on the machine to keep.
	setUnused func(bool) error
	// settled says that nothing on the machine is still wanted.
	settled bool
}

// retry calls try until the connection holds.
// A command that fails gets a few tries too, since a dropped connection can look like that.
func (s *Session) retry(ctx context.Context, try func() error) error {
	var firstFailure time.Time
	failures := 0
	for pause := 200 * time.Millisecond; ; pause = min(2*pause, 15*time.Second) {
		err := try()
		if err == nil || ctx.Err() != nil || errors.Is(err, ErrGone) {
			return err
		}
		if errors.As(err, new(*ExitError)) || errors.As(err, new(localError)) {
			failures++
		}
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		if failures == maxFailures || time.Since(firstFailure) > reconnectFor {
			return err
		}
		s.Lease.Stage("reconnecting: " + err.Error())
		sleep(ctx, pause)
	}
}

// A localError is one of this machine's, such as a full disk.
type localError struct{ error }

// sleep returns early if ctx ends.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// Output runs a command that is safe to run twice.
func (s *Session) Output(ctx context.Context, stdin []byte, argv ...string) ([]byte, error) {
	var out bytes.Buffer
	err := s.retry(ctx, func() error {
		out.Reset()
		return s.Machine.Exec(ctx, argv, bytes.NewReader(stdin), &out)
	})
	return out.Bytes(), err
}

// Agent returns the command line of one of the agent's verbs.
func (s *Session) Agent(verb string, args ...string) []string {
	return append([]string{s.Binary, agent.Word, verb, s.Dir}, args...)
}

// makeDirScript makes the folder $1 in the home folder. After anything that a login prints,
// it prints the folder's path, and then whether our binary is there.
const makeDirScript = `umask 077 && mkdir -p "$HOME/$1" && cd "$HOME/$1" && printf '\n%s\n' "$PWD" && ` +
	`if [ -x inferbench ]; then echo yes; else echo no; fi`

// putFileScript writes its input to the file $1, but only if all $2 bytes arrive.
const putFileScript = `cat > "$1.$$" && [ "$(wc -c < "$1.$$")" -eq "$2" ] && chmod 700 "$1.$$" && mv "$1.$$" "$1"`

// install sets the session's Dir and Binary, and uploads the binary unless the machine has it.
func (s *Session) install(ctx context.Context) error {
	if preinstalled, ok := s.Machine.(Preinstalled); ok {
		s.Binary, s.Dir = preinstalled.Paths()
		return nil
	}
	out, err := s.Output(ctx, nil, "sh", "-c", makeDirScript, "sh", agent.Home+"/"+s.Lease.ID)
	if err != nil {
		return fmt.Errorf("make a folder there: %w", err)
	}
	lines := strings.Split(strings.TrimSpace(string(out)), "\n")
	if len(lines) < 2 {
		return errors.New("make a folder there: no answer")
	}
	s.Dir = lines[len(lines)-2]
	s.Binary = s.Dir + "/inferbench"
	if lines[len(lines)-1] == "yes" {
		return nil
	}
	s.Lease.Stage("uploading inferbench")
	return s.retry(ctx, func() error { return PutBinary(ctx, s.Machine, s.Lease.Binary, s.Binary) })
}

// removeDir removes the session's folder from the machine. An interrupt does not stop it.
func (s *Session) removeDir(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	if _, err := s.Output(ctx, nil, s.Agent("remove")...); err != nil {
		s.Lease.Note(s.Dir + " was left there")
	}
}

// PutBinary copies a program to a machine that has a shell. It appears there only once it is whole.
func PutBinary(ctx context.Context, m Machine, local, remote string) error {
	file, err := os.Open(local)
	if err != nil {
		return localError{err}
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return localError{err}
	}
	size := strconv.FormatInt(info.Size(), 10)
	return m.Exec(ctx, []string{"sh", "-c", putFileScript, "sh", remote, size}, file, io.Discard)
}

// Members returns a session with each machine of a ShardGroup.
func (s *Session) Members(ctx context.Context) ([]*Session, error) {
	group, ok := s.Machine.(ShardGroup)
	if !ok {
		return nil, errors.New("this kind of host has no shards")
	}
	var members []*Session
	var firstErr error
	for _, m := range group.Members() {
		member := &Session{Machine: m, Lease: s.Lease}
		err := member.install(ctx)
		firstErr = cmp.Or(firstErr, err)
		members = append(members, member)
	}
	return members, firstErr
}

// startHeartbeat keeps telling the pods of a lease that they are wanted, until ctx ends.
func (s *Session) startHeartbeat(ctx context.Context) {
	members, err := s.Members(ctx)
	if err != nil {
		members = []*Session{s}
	}
	for _, m := range members {
		go m.heartbeat(ctx)
	}
}

func (s *Session) heartbeat(ctx context.Context) {
	every := min(time.Minute, s.Lease.CollectWithin/3)
	for {
		sleep(ctx, every)
		if ctx.Err() != nil {
			return
		}
		_ = s.Machine.Exec(ctx, s.Agent("touch"), nil, io.Discard) // the work itself notices a pod that has gone
	}
}

// Upload copies local files and folders to their names in the session's folder.
func (s *Session) Upload(ctx context.Context, files map[string]string) error {
	return s.retry(ctx, func() error {
		r, w := io.Pipe()
		packed := make(chan error, 1)
		go func() {
			err := agent.Pack(w, files)
			w.CloseWithError(err)
			packed <- err
		}()
		var answer strings.Builder
		err := s.Machine.Exec(ctx, s.Agent("receive"), r, &answer)
		r.Close()
		if err == nil && !strings.HasSuffix(answer.String(), agent.Received) {
			err = io.ErrUnexpectedEOF
		}
		packErr := <-packed
		if packErr != nil && !errors.Is(packErr, io.ErrClosedPipe) {
			return localError{packErr}
		}
		return err
	})
}

// Fetch copies files and folders of the session's folder, where they exist, into a local one.
// Rename gives each file its name there, or "" to drop it. Logs lose the job's secrets on the way.
func (s *Session) Fetch(ctx context.Context, into string, rename func(string) string, names ...string) error {
	filter := func(name string, content io.Reader) (string, io.Reader) {
		if strings.HasSuffix(name, ".log") {
			content = s.secrets.Reader(content)
		}
		return rename(name), content
	}
	return s.retry(ctx, func() error {
		r, w := io.Pipe()
		unpacked := make(chan error, 1)
		go func() {
			err := agent.Unpack(r, into, filter)
			if err == nil {
				_, err = io.Copy(io.Discard, r)
			}
			r.CloseWithError(err)
			unpacked <- err
		}()
		err := s.Machine.Exec(ctx, s.Agent("pack", names...), nil, w)
		w.Close()
		unpackErr := <-unpacked
		if errors.As(unpackErr, new(*os.PathError)) {
			return localError{unpackErr}
		}
		if unpackErr != nil {
			return cmp.Or(err, unpackErr)
		}
		return err
	})
}
