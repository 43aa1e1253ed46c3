package server

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"
)

const loopback = "127.0.0.1"

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// choosePort returns the port at which we will reach the server. In a container, the plan's port is the inner one.
func choosePort(spec Spec) (int, error) {
	if spec.Port != 0 && spec.Image == "" {
		if !isFree(spec.Port) {
			return 0, fmt.Errorf("port %d is already in use, or not ours to take: free it, or leave port out",
				spec.Port)
		}
		return spec.Port, nil
	}
	return freePort()
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp", address(0))
	if err != nil {
		return 0, fmt.Errorf("find a free port: %w", err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

// freePortExcept avoids ports that are chosen already, though nothing listens on them yet.
func freePortExcept(taken []int) (int, error) {
	for {
		port, err := freePort()
		if err != nil || !slices.Contains(taken, port) {
			return port, err
		}
	}
}

func isFree(port int) bool {
	listener, err := net.Listen("tcp", address(port))
	if err != nil {
		return false
	}
	listener.Close()
	// Binding is no proof: macOS allows it beside a listener on every address, and Docker may forward without one.
	conn, err := net.DialTimeout("tcp", address(port), time.Second)
	if err != nil {
		return true
	}
	conn.Close()
	return false
}

// awaitFree waits for a stopped server's port. Docker gives one back a moment after the container has gone.
func awaitFree(port int) error {
	deadline := time.Now().Add(10 * time.Second)
	for !isFree(port) {
		if time.Now().After(deadline) {
			return fmt.Errorf("port %d is still in use after the server was stopped", port)
		}
		time.Sleep(pollInterval)
	}
	return nil
}
