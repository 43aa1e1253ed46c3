package ec2

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/fleet/agent"
	"github.com/inferbench/inferbench/internal/fleet/ssh"
	"github.com/inferbench/inferbench/internal/hub"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/shell"
)

// maxUserData is EC2's limit, before base64.
const maxUserData = 16 << 10

const boundary = "inferbench-user-data-boundary"

//go:embed watchdog.sh
var watchdogScript string

// bootHook returns the script that sets up a lease's watchdog. Root comes before each path, and only tests set it.
func bootHook(lease *fleet.Lease, e plan.EC2, root string) string {
	seconds := func(d time.Duration) string { return strconv.Itoa(int(math.Ceil(d.Seconds()))) }
	flags := lease.Flags()
	return strings.NewReplacer(
		"@ROOT@", shell.Quote(root),
		"@WANTED@", shell.Quote(root+flags.Wanted),
		"@BEGAN@", shell.Quote(root+flags.Began),
		"@FINISHED@", shell.Quote(root+flags.Finished),
		"@DEADLINE@", strconv.FormatInt(lease.Deadline.Unix(), 10),
		"@COLLECT@", seconds(lease.CollectWithin),
		"@IDLE@", seconds(max(lease.CollectWithin, e.BootTimeout, agent.MinIdle)),
		"@FOREVER@", strconv.FormatBool(e.KeptForEver()),
		"@KEPT_DEADLINE@", strconv.FormatInt(lease.Deadline.Add(e.KeepFor).Unix(), 10),
		"@KEPT_COLLECT@", seconds(max(lease.CollectWithin, e.KeepFor)),
		"\r\n", "\n",
	).Replace(watchdogScript)
}

// userData joins our parts with the user's own. It is the same each time, as a launch that is repeated must be.
func (h *host) userData(lease *fleet.Lease, hostKey keyPair, userPart string) (string, error) {
	// A hook runs on every boot, and before any script of the user's can hang.
	parts := []string{"Content-Type: text/cloud-boothook\n\n#cloud-boothook\n" + bootHook(lease, h.EC2, "")}
	if userPart != "" {
		parts = append(parts, userPart)
	}
	// The host key comes last, because of two cloud-configs the later one wins.
	keys := fmt.Sprintf("ssh_keys:\n  ed25519_private: %q\n  ed25519_public: %q\n", hostKey.private, hostKey.public)
	parts = append(parts, "Content-Type: text/cloud-config\n\n#cloud-config\n"+keys)

	data := "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"" + boundary + "\"\n"
	for _, part := range parts {
		data += "\n--" + boundary + "\n" + part
	}
	data += "\n--" + boundary + "--\n"
	if len(data) > maxUserData {
		return "", fmt.Errorf("ec2.user_data is %d bytes too long: EC2 takes %d, with ours. "+
			"Move the rest to a setup script", len(data)-maxUserData, maxUserData)
	}
	return data, nil
}

// readUserPart reads the user's user data, and returns it as a MIME part.
func (h *host) readUserPart() (string, error) {
	if h.EC2.UserData == "" {
		return "", nil
	}
	file, err := os.Open(ssh.Path(h.dir, h.EC2.UserData))
	if err != nil {
		return "", fmt.Errorf("ec2.user_data: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, 64*maxUserData))
	part := ""
	if err == nil {
		part, err = asMIMEPart(data)
	}
	token := hub.FromEnv().Token()
	holdsToken := len(token) > 4 && bytes.Contains(data, []byte(token))
	if holdsToken && !h.EC2.TokenInUserData {
		err = errors.New("it holds your Hugging Face token, which the whole AWS account could read there. " +
			"The server gets the token over SSH")
	}
	if err != nil {
		return "", fmt.Errorf("ec2.user_data: %s: %w", h.EC2.UserData, err)
	}
	return part, nil
}

func asMIMEPart(data []byte) (string, error) {
	text := strings.TrimLeft(strings.ReplaceAll(string(data), "\r\n", "\n"), "\ufeff \t\n")
	switch {
	case strings.Contains(text, boundary):
		return "", errors.New("it already holds inferbench's own parts")
	case hasInclude(nil, strings.NewReader(text)):
		return "", errInclude
	case !strings.HasPrefix(text, "#"):
		// cloud-init reads a multipart inside another, so the user's stays as it was written.
		m, err := mail.ReadMessage(strings.NewReader(text))
		if err == nil && m.Header.Get("Content-Type") != "" {
			if hasInclude(textproto.MIMEHeader(m.Header), m.Body) {
				return "", errInclude
			}
			return text, nil
		}
	case hasAnyPrefix(text, "#!", "#cloud-config", "#cloud-boothook", "## template: jinja"):
		// Given text/plain, cloud-init goes by the first line. Only ASCII is sure to survive its MIME parser.
		if strings.ContainsFunc(text, func(r rune) bool { return r > '~' }) {
			encoded := base64.StdEncoding.EncodeToString([]byte(text))
			return "Content-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: base64\n\n" + encoded, nil
		}
		return "Content-Type: text/plain\n\n" + text, nil
	}
	return "", errors.New("cloud-init would ignore it: begin it with #!, #cloud-config or a Content-Type header")
}

var errInclude = errors.New("an #include that fails makes cloud-init drop all the user data, " +
	"and with it the watchdog that ends the instance. Fetch the file in a script")

// hasInclude reports whether a MIME part, or any within it, tells cloud-init to fetch more user data.
func hasInclude(header textproto.MIMEHeader, body io.Reader) bool {
	kind, params, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if strings.HasPrefix(kind, "multipart/") {
		parts := multipart.NewReader(body, params["boundary"])
		for {
			part, err := parts.NextPart()
			if err != nil {
				return false
			}
			if hasInclude(part.Header, part) {
				return true
			}
		}
	}
	if strings.EqualFold(header.Get("Content-Transfer-Encoding"), "base64") {
		body = base64.NewDecoder(base64.StdEncoding, body)
	}
	text, _ := io.ReadAll(body)
	text = bytes.ToLower(bytes.TrimSpace(text))
	return strings.HasPrefix(kind, "text/x-include") || bytes.HasPrefix(text, []byte("#include"))
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}
