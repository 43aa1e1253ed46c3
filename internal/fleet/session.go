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
	// restarts is how often a job that was cut off is started again.
	restarts = 3
)

// A Session is a machine with our binary on it. Each of its methods outlasts a dropped connection.
type Session struct {
	Machine Machine
	Lease   *Lease
	// Binary is our program there, and Dir the lease's own folder there.
	Binary, Dir string

	selfEnding bool
	secrets    secret.Scrubber
	// settled says that nothing on the machine is still wanted.
	settled bool
}

// retry calls try until the connection holds. A command that fails gets a few tries, since a drop can look like that.
func (s *Session) retry(ctx context.Context, try func() error) error {
	var since time.Time
	for pause, failures := 200*time.Millisecond, 0; ; pause = min(2*pause, 15*time.Second) {
		err := try()
		if errors.As(err, new(*ExitError)) || errors.As(err, new(localError)) {
			failures++
		}
		if since = cmp.Or(since, time.Now()); err == nil || ctx.Err() != nil || errors.Is(err, ErrGone) || failures == 3 || time.Since(since) > reconnectFor {
			return err
		}
		s.Lease.Stage("reconnecting: " + err.Error())
		wait(ctx, pause)
	}
}

// A localError is one of this machine's, such as a full disk.
type localError struct{ error }

func wait(ctx context.Context, d time.Duration) {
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

// The script prints the lease's folder, after anything that a login prints, and says if the binary is there.
const (
	findHome = `umask 077 && mkdir -p "$HOME/$1" && cd "$HOME/$1" && printf '\n%s\n' "$PWD" && if [ -x inferbench ]; then echo yes; else echo no; fi`
	putFile  = `cat > "$1.$$" && [ "$(wc -c < "$1.$$")" -eq "$2" ] && chmod 700 "$1.$$" && mv "$1.$$" "$1"`
)

func (s *Session) install(ctx context.Context) error {
	if equipped, ok := s.Machine.(Equipped); ok {
		s.Binary, s.Dir = equipped.Equipment()
		return nil
	}
	out, err := s.Output(ctx, nil, "sh", "-c", findHome, "sh", agent.Home+"/"+s.Lease.ID)
	lines := strings.Split(strings.TrimSpace(string(out)), "\n")
	if err != nil || len(lines) < 2 {
		return fmt.Errorf("make a folder there: %w", cmp.Or(err, errors.New("no answer")))
	}
	s.Dir = lines[len(lines)-2]
	if s.Binary = s.Dir + "/inferbench"; lines[len(lines)-1] == "yes" {
		return nil
	}
	s.Lease.Stage("uploading inferbench")
	return s.retry(ctx, func() error { return PutBinary(ctx, s.Machine, s.Lease.Binary, s.Binary) })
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
	return m.Exec(ctx, []string{"sh", "-c", putFile, "sh", remote, strconv.FormatInt(info.Size(), 10)}, file, io.Discard)
}

// Members returns a session with each machine of a crowd.
func (s *Session) Members(ctx context.Context) (members []*Session, err error) {
	crowd, ok := s.Machine.(Crowd)
	if !ok {
		return nil, errors.New("this kind of host has no shards")
	}
	for _, m := range crowd.Members() {
		member := &Session{Machine: m, Lease: s.Lease}
		members, err = append(members, member), cmp.Or(err, member.install(ctx))
	}
	return members, err
}

// attend keeps telling the pods of a lease that they are wanted, until ctx ends.
func (s *Session) attend(ctx context.Context) {
	members, err := s.Members(ctx)
	if err != nil {
		members = []*Session{s}
	}
	for _, m := range members {
		go func() {
			every := min(time.Minute, s.Lease.CollectWithin/3)
			for wait(ctx, every); ctx.Err() == nil; wait(ctx, every) {
				_ = m.Machine.Exec(ctx, m.Agent("touch"), nil, io.Discard) // the work itself notices a pod that has gone
			}
		}()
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
		if r.Close(); err == nil && !strings.HasSuffix(answer.String(), agent.Received) {
			err = io.ErrUnexpectedEOF
		}
		if bad := <-packed; bad != nil && !errors.Is(bad, io.ErrClosedPipe) {
			return localError{bad}
		}
		return err
	})
}

// Fetch copies files and folders of the session's folder, where they exist, into a local one.
// Rename gives each file its name there, or nothing to drop it. Logs lose the job's secrets on the way.
func (s *Session) Fetch(ctx context.Context, into string, rename func(string) string, names ...string) error {
	return s.retry(ctx, func() error {
		r, w := io.Pipe()
		unpacked := make(chan error, 1)
		go func() {
			err := agent.Unpack(r, into, func(name string, content io.Reader) (string, io.Reader) {
				if strings.HasSuffix(name, ".log") {
					content = s.secrets.Reader(content)
				}
				return rename(name), content
			})
			if err == nil {
				_, err = io.Copy(io.Discard, r)
			}
			r.CloseWithError(err)
			unpacked <- err
		}()
		err := s.Machine.Exec(ctx, s.Agent("pack", names...), nil, w)
		w.Close()
		if bad := <-unpacked; errors.As(bad, new(*os.PathError)) {
			return localError{bad}
		} else if bad != nil {
			return cmp.Or(err, bad)
		}
		return err
	})
}
