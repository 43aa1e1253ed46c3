package ssh

import (
	"fmt"
	"io"
	"net"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"time"
)

// A proxy is a connection through a command's input and output.
type proxy struct {
	net.Conn
	stderr tailBuffer
	stop   func()
}

func startProxy(command, dir string) (net.Conn, error) {
	// The command ignores Ctrl-C, a hang-up and GNU timeout, which signal our whole process group,
	// since the connection is still needed to stop the work.
	cmd := exec.Command("sh", "-c", "trap '' INT HUP TERM; exec "+command)
	if runtime.GOOS == "windows" {
		cmd = exec.Command("cmd", "/C", command)
	}
	ours, theirs := net.Pipe()
	p := &proxy{Conn: ours}
	cmd.Dir = dir
	cmd.Stdout = theirs
	cmd.Stderr = &p.stderr
	cmd.WaitDelay = time.Second
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the proxy command: %w", err)
	}
	go func() {
		_, _ = io.Copy(stdin, theirs)
		stdin.Close()
	}()
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // its standard error says more than its exit status
		close(ended)
		theirs.Close()
	}()
	p.stop = sync.OnceFunc(func() {
		// The end of its input lets a proxy close its session, as SSM's does.
		select {
		case <-ended:
		case <-time.After(time.Second):
			_ = cmd.Process.Kill()
			<-ended
		}
	})
	return p, nil
}

func (p *proxy) Close() error {
	defer p.stop()
	return p.Conn.Close()
}

var bareProgram = regexp.MustCompile(`^[\w.-]+$`)

// checkProxy looks for a command's program, where that is a plain name.
func checkProxy(command string) error {
	program, _, _ := strings.Cut(strings.TrimSpace(command), " ")
	if !bareProgram.MatchString(program) {
		return nil
	}
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("ssh.proxy_command: %w", err)
	}
	return nil
}
