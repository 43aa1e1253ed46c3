package ec2

import (
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"slices"
	"strings"
	"testing"

	"github.com/inferbench/inferbench/internal/fleet"
)

// firstLines walks a message as cloud-init does, and returns the first line of each part.
func firstLines(t *testing.T, contentType string, body io.Reader) []string {
	kind, parameters, _ := mime.ParseMediaType(contentType)
	if !strings.HasPrefix(kind, "multipart/") {
		text, _ := io.ReadAll(body)
		if decoded, err := base64.StdEncoding.DecodeString(string(text)); err == nil {
			text = decoded
		}
		line, _, _ := strings.Cut(string(text), "\n")
		return []string{line}
	}
	var lines []string
	parts := multipart.NewReader(body, parameters["boundary"])
	for {
		part, err := parts.NextPart()
		if err == io.EOF {
			return lines
		}
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, firstLines(t, part.Header.Get("Content-Type"), part)...)
	}
}

func TestUserDataIsJoined(t *testing.T) {
	const mixed = "Content-Type: multipart/mixed; boundary=\"//\"\nMIME-Version: 1.0\n\n" +
		"--//\nContent-Type: text/cloud-config\n\n#cloud-config\na: b\n" +
		"--//\nContent-Type: text/x-shellscript\n\n#!/bin/bash\n--//--"
	for own, want := range map[string][]string{
		"\ufeff#!/bin/sh\r\ntrue\r\n": {"#!/bin/sh"},
		"#!/bin/sh # é\n":             {"#!/bin/sh # é"},
		mixed:                         {"#cloud-config", "#!/bin/bash"},
	} {
		part, err := asMIMEPart([]byte(own))
		if err != nil {
			t.Fatal(err)
		}
		for _, keep := range []bool{false, true} {
			h := new(host)
			h.EC2.Keep = keep
			want := slices.Concat([]string{"#cloud-boothook"}, want, []string{"#cloud-config"})
			data, _ := h.userData(&fleet.Lease{}, keyPair{}, part)
			m, err := mail.ReadMessage(strings.NewReader(data))
			if err != nil {
				t.Fatal(err)
			}
			if got := firstLines(t, m.Header.Get("Content-Type"), m.Body); !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
}

func TestIncludesAreRefused(t *testing.T) {
	const mixed = "Content-Type: multipart/mixed; boundary=b\n\n--b\n\n#!/bin/sh\n--b\n"
	for _, own := range []string{
		"#include\nfile:///a", "#include-once\nfile:///a", "Content-Type: text/x-include-url\n\nfile:///a",
		mixed + "Content-Type: text/x-include-once-url\n\nfile:///a\n--b--",
		mixed + "Content-Type: text/plain\nContent-Transfer-Encoding: base64\n\nI2luY2x1ZGUK\n--b--",
	} {
		if _, err := asMIMEPart([]byte(own)); !errors.Is(err, errInclude) {
			t.Errorf("%q: %v", own, err)
		}
	}
	if _, err := asMIMEPart([]byte("#!/bin/sh\ncat >a.c <<E\n#include <stdio.h>\nE\n")); err != nil {
		t.Error(err)
	}
}
