//go:build lab

package labtest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
)

// The test binary is also the two small programs that go with the lab's sshd. Its arguments are then
// the program's name, a port of the test to connect to, and a line to send there first.
const (
	relayProgram   = "labtest-relay"
	commandProgram = "labtest-command"
)

func init() {
	if len(os.Args) != 4 {
		return
	}
	var program func(net.Conn) int
	switch os.Args[1] {
	case relayProgram:
		program = relay
	case commandProgram:
		program = runCommand
	default:
		return
	}
	conn, err := net.Dial("tcp", net.JoinHostPort(loopback, os.Args[2]))
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(255)
	}
	fmt.Fprintln(conn, os.Args[3])
	os.Exit(program(conn))
}

// relay is an SSH proxy command: it joins its standard input and output to the connection.
func relay(conn net.Conn) int {
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		conn.Close()
	}()
	_, _ = io.Copy(os.Stdout, conn)
	return 0
}

// runCommand runs what the client asked for, if the test's hook lets it.
func runCommand(hook net.Conn) int {
	line := os.Getenv("SSH_ORIGINAL_COMMAND")
	allowed := func() bool {
		var fault Fault
		fmt.Fprintf(hook, "%q\n", line)
		_, err := fmt.Fscanln(hook, &fault)
		return err == nil && fault == None
	}
	if !allowed() {
		fmt.Fprintln(os.Stderr, "an injected fault")
		return 1
	}
	cmd := exec.Command("sh", "-c", line)
	cmd.Dir = os.Getenv("HOME")
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	err := cmd.Run()
	if !allowed() {
		return 1
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return 0
}
