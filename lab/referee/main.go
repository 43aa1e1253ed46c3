//go:build linux

// Referee is a chat server that knows the true timings: when each request reached the kernel, and
// when each token left. It also answers /predictions/ at once, like a very small model.
//
// It prints its URL, then the Unix time of the first chat request, and when its standard input
// ends, the truth as JSON.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"time"
)

func main() {
	var s server
	flag.DurationVar(&s.ttft, "ttft", 200*time.Millisecond, "the wait before the first token")
	flag.DurationVar(&s.itl, "itl", 25*time.Millisecond, "the wait between tokens")
	slots := flag.Uint("slots", 0, "how many chat requests are served at once, while the rest queue; 0 is no limit")
	secure := flag.Bool("tls", false, "speak HTTPS, with a self-signed certificate")
	flag.Parse()
	if *slots > 0 {
		s.slots = make(chan struct{}, *slots)
	}

	config := net.ListenConfig{Control: askForStamps}
	config.SetMultipathTCP(false) // its sockets give no stamps
	listener, err := config.Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	scheme := "http"
	if *secure {
		scheme = "https"
		s.tls, err = selfSigned()
		if err != nil {
			log.Fatal(err)
		}
	}
	fmt.Printf("%s://%s\n", scheme, listener.Addr())
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				log.Fatal(err)
			}
			go s.serve(conn.(*net.TCPConn))
		}
	}()

	_, _ = io.Copy(io.Discard, os.Stdin) // an error also means that the input has ended
	if err := json.NewEncoder(os.Stdout).Encode(s.recorder.truth()); err != nil {
		log.Fatal(err)
	}
}
