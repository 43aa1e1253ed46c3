// Package agent is our binary's part on a remote host. It runs a job that outlives
// any connection, and answers short commands about it.
package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Word is the program's first argument when it is the agent. The verb and the job's folder follow.
const Word = "__agent"

// A Job comes on standard input, and is never on the host's disk: it holds secrets.
type Job struct {
	Steps []Step
	Env   map[string]string
	// Limit is how long the job may run. It is not a deadline, since the host's clock may be wrong.
	Limit time.Duration
	Flags Flags
}

// Flags name the files by which a machine that ends itself knows how far its job is. An empty name is no file.
type Flags struct {
	// Wanted is touched every minute while the job runs.
	Wanted string
	// Began is made once the job has got past its set-up, and Finished once it no longer runs.
	Began, Finished string
}

// A Step is a command. One that has ended is not run again when a dead job is started anew.
type Step struct {
	Name  string
	Argv  []string
	Stdin []byte
	// Dir and Log are relative to the job's folder. Log takes both of the command's outputs.
	Dir, Log string
	Timeout  time.Duration // 0 for none
	// Optional lets the job go on after this step's failure.
	Optional bool
	// Setup marks a step that only makes the machine ready. Such steps come first.
	Setup bool
}

// The states of a job.
const (
	New     = "new"
	Running = "running"
	Ended   = "ended"
	Dead    = "dead" // it was cut off, as by a reboot
)

// A Status is how far a job is.
type Status struct {
	State string
	Step  string
	Log   string
	Line  string // the last line of the step's log
	// Outcomes has, for each step that has ended, its error, or "" if it succeeded.
	Outcomes []string
	// Error says why the job ended before its last step did.
	Error string
	// Watched changes whenever the file that was asked about does.
	Watched string
	// Progress is what the step has last written to ProgressFile.
	Progress json.RawMessage `json:",omitempty"`
}

// ProgressFile, in the job's folder, is where a step may keep JSON that says how far it is.
const ProgressFile = "progress.json"

const (
	statusFile = "status.json"
	stopFile   = "stop"
	touchFile  = "wanted"
	lockFile   = "lock"
)

// Main does what the arguments after Word ask.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout io.Writer) error {
	if len(args) < 2 {
		return errors.New("this command is for inferbench's own use")
	}
	verb := args[0]
	dir := args[1]
	rest := args[2:]
	switch verb {
	case "receive":
		return receive(dir, stdin, stdout)
	case "touch":
		return os.WriteFile(filepath.Join(dir, touchFile), []byte("\n"), 0o600)
	case "pack":
		return packExisting(dir, rest, stdout)
	case "start":
		return start(dir, stdin)
	case "work":
		return work(ctx, dir, stdin)
	case "guard":
		return guardSteps(strings.Join(rest, ""), stdin)
	case "status":
		return json.NewEncoder(stdout).Encode(status(dir, rest))
	case "stop":
		return os.WriteFile(filepath.Join(dir, stopFile), nil, 0o600)
	case "wait":
		return wait(ctx, dir, rest)
	case "copy":
		return copySelf(dir)
	case "remove":
		if filepath.Base(filepath.Dir(dir)) != Home {
			return fmt.Errorf("%s is not a job's folder", dir)
		}
		return os.RemoveAll(dir)
	}
	return fmt.Errorf("unknown verb %q", verb)
}

// receive unpacks an upload into dir, and confirms that it came whole.
func receive(dir string, stdin io.Reader, stdout io.Writer) error {
	if err := Unpack(stdin, dir, nil); err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, stdin) // the tar stream's padding
	_, err := io.WriteString(stdout, Received)
	return err
}

// packExisting packs those of the named files and folders that dir has.
func packExisting(dir string, names []string, stdout io.Writer) error {
	files := map[string]string{}
	for _, name := range names {
		if path := filepath.Join(dir, name); exists(path) {
			files[name] = path
		}
	}
	return Pack(stdout, files)
}

// Received is the answer to an upload that came whole: a connection that is cut can pass for a success.
const Received = "received\n"

// Home is the name of the folder that holds the jobs' folders.
const Home = ".inferbench"

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// touch makes a flag, or renews its time. Without the flag the machine still has its deadline.
func touch(flag string) {
	if flag != "" {
		_ = os.WriteFile(flag, nil, 0o600)
	}
}

func readStatus(dir string) Status {
	s := Status{State: New}
	text, err := os.ReadFile(filepath.Join(dir, statusFile))
	if err != nil {
		return s
	}
	if err := json.Unmarshal(text, &s); err != nil {
		s.State = Dead
	}
	return s
}

func (s Status) save(dir string) error {
	text, _ := json.Marshal(s)
	name := filepath.Join(dir, statusFile)
	if err := os.WriteFile(name+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(name+".new", name)
}

func status(dir string, watched []string) Status {
	// The lock is tested before the status is read. A worker saves its end before it releases the lock,
	// so in this order one that has just ended is not taken for dead.
	alive := working(dir)
	s := readStatus(dir)
	if s.State != Ended && alive {
		s.State = Running
	} else if s.State == Running {
		s.State = Dead
	}
	s.Line = tail(filepath.Join(dir, s.Log), 1)
	if progress, _ := os.ReadFile(filepath.Join(dir, ProgressFile)); json.Valid(progress) {
		s.Progress = progress
	}
	for _, name := range watched {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil {
			s.Watched += fmt.Sprint(info.Size(), info.ModTime().UnixNano())
		}
	}
	return s
}

// tail returns a file's last lines.
func tail(path string, count int) string {
	const maxBytes = 4 << 10
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	text, _ := io.ReadAll(io.NewSectionReader(file, max(0, size-maxBytes), maxBytes))
	lines := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	if size > maxBytes && len(lines) > 0 {
		_, lines[0], _ = strings.Cut(lines[0], " ") // its first word may be half a secret, which no scrubber would know
	}
	return strings.TrimSpace(strings.Join(lines[max(0, len(lines)-count):], "\n"))
}
