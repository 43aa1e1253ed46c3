package ssh

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/plan"
)

// A Target is a machine as a plan describes it.
type Target struct {
	plan.SSH
	// Dir is what its paths are relative to.
	Dir string
	// Instance stands in for the Address of a cloud's machine.
	Instance *Instance
}

// An Instance is what a cloud tells of a machine.
type Instance struct {
	ID, Region string
	User       string // the image's default user
	// Public and Private are its addresses. NoAddress says why it has neither.
	Public, Private, NoAddress string
	// Launched says that it is new, so that nothing in the user's SSH config can be meant for it.
	Launched bool
}

// A hop is one SSH connection, with every setting worked out.
type hop struct {
	host, port, user string
	proxyCommand     string
	via              *hop // the jump host, if there is one

	identities     []string
	certificates   []string
	identitiesOnly bool
	agent          string // the path of its socket

	keyName    string // the host's name in known_hosts, with a port
	hostKey    string
	knownHosts []string

	timeout, aliveEvery time.Duration
}

const maxJumps = 8

// A name reaches the shell of a proxy command, so it may hold nothing that a shell acts on.
var safeName = regexp.MustCompile(`^[\pL\pN_:][\pL\pN_.:@%+-]*$`)

func (t Target) route() (*hop, error) {
	// The config says nothing of an instance that we launch, though it may of the way there.
	if t.Instance != nil && t.Instance.Launched && t.Jump == "" {
		return t.resolve(new(config), 0)
	}
	file, err := readConfig(Path(t.Dir, t.Config))
	if err != nil {
		return nil, err
	}
	return t.resolve(file, 0)
}

// Proxy returns the proxy command with its placeholders filled in, or as it was written if they cannot be.
func (t Target) Proxy() string {
	h, err := t.route()
	if err != nil {
		return t.ProxyCommand
	}
	return strings.ReplaceAll(h.proxyCommand, "%", "%%") // OpenSSH expands it once more
}

// resolve works out the hop to the target, and those to its jump hosts.
// The plan's settings come before those of the SSH config.
func (t Target) resolve(file *config, depth int) (*hop, error) {
	if depth > maxJumps {
		return nil, errors.New("the jump hosts go round in a circle")
	}
	login, alias, port := splitAddress(t.Address)
	instance := cmp.Or(t.Instance, &Instance{})
	alias = cmp.Or(instance.ID, alias)
	s := settings{config: file, alias: alias}
	if instance.Launched {
		s.config = new(config)
	}
	if t.Port != 0 {
		port = cmp.Or(port, strconv.Itoa(t.Port))
	}
	h := &hop{
		host:       strings.ReplaceAll(cmp.Or(s.get("HostName"), "%h"), "%h", alias),
		port:       cmp.Or(port, s.get("Port"), "22"),
		user:       cmp.Or(login, t.User, s.get("User"), instance.User, localUser()),
		hostKey:    t.HostKey,
		timeout:    s.seconds("ConnectTimeout", 30*time.Second),
		aliveEvery: s.seconds("ServerAliveInterval", 15*time.Second),
	}
	jump, proxy := t.jumpAndProxy(s)

	// With a proxy command an instance goes by its id, as SSM wants, and only {host} is its address.
	address := h.host
	if instance.ID != "" && s.get("HostName") == "" {
		address = instance.address(jump != "")
		dialled := proxy == "" || jump != ""
		if address == "" && (dialled || strings.Contains(proxy, "{host}")) {
			return nil, errors.New(cmp.Or(instance.NoAddress, "the instance has no address"))
		}
		if dialled {
			h.host = address
		}
	}
	if !h.isSafe(alias, proxy != "") {
		return nil, fmt.Errorf("%q is not an address such as user@host:22", h.String())
	}
	h.keyName = net.JoinHostPort(h.host, h.port)
	if name := s.get("HostKeyAlias"); name != "" {
		h.keyName = net.JoinHostPort(name, "22")
	}
	tokens := h.tokens(alias)
	t.setKeyFiles(h, s, strings.NewReplacer(tokens...))

	if jump != "" {
		via, err := t.lastJumpHost(jump).resolve(file, depth+1)
		h.via = via
		return h, err
	}
	tokens = append(tokens,
		"{instance_id}", instance.ID,
		"{region}", instance.Region,
		"{host}", address,
		"{port}", h.port,
		"{user}", h.user,
	)
	h.proxyCommand = strings.NewReplacer(tokens...).Replace(proxy)
	return h, nil
}

// jumpAndProxy returns the jump hosts and the proxy command. If the plan sets either, the config's are ignored.
func (t Target) jumpAndProxy(s settings) (jump, proxy string) {
	if t.Jump != "" || t.ProxyCommand != "" {
		return unlessNone(t.Jump), unlessNone(t.ProxyCommand)
	}
	return unlessNone(s.get("ProxyJump")), unlessNone(s.get("ProxyCommand"))
}

// lastJumpHost returns the last of a list of jump hosts, as a target that is reached through the others.
func (t Target) lastJumpHost(list string) Target {
	comma := strings.LastIndexByte(list, ',')
	return Target{Dir: t.Dir, SSH: plan.SSH{
		Address:    strings.TrimSpace(list[comma+1:]),
		Jump:       list[:max(comma, 0)],
		KnownHosts: t.KnownHosts,
	}}
}

func (i *Instance) address(viaJumpHost bool) string {
	if viaJumpHost {
		return i.Private
	}
	return cmp.Or(i.Public, i.Private)
}

// isSafe reports whether the port is one, and no name holds anything that a shell acts on.
func (h *hop) isSafe(alias string, hasProxy bool) bool {
	port, err := strconv.ParseUint(h.port, 10, 16)
	validPort := err == nil && port != 0
	safeUser := !hasProxy || safeName.MatchString(h.user)
	return validPort && safeUser && safeName.MatchString(h.host) && safeName.MatchString(alias)
}

// tokens returns OpenSSH's % tokens, each followed by its value.
func (h *hop) tokens(alias string) []string {
	return []string{
		"%%", "%",
		"%h", h.host,
		"%p", h.port,
		"%r", h.user,
		"%n", alias,
		"%u", localUser(),
		"%d", Path("", "~/"),
	}
}

// setKeyFiles tells the hop where to find its identities, its agent and the known hosts.
func (t Target) setKeyFiles(h *hop, s settings, tokens *strings.Replacer) {
	expand := func(name string) string { return Path("", tokens.Replace(name)) }

	h.identities = s.getAll("IdentityFile")
	for i, name := range h.identities {
		h.identities[i] = expand(name)
	}
	for _, name := range s.getAll("CertificateFile") {
		h.certificates = append(h.certificates, expand(name))
	}
	h.identitiesOnly = strings.EqualFold(s.get("IdentitiesOnly"), "yes")
	if t.IdentityFile != "" {
		h.identities = []string{Path(t.Dir, t.IdentityFile)}
		h.identitiesOnly = true
	}

	socket := s.get("IdentityAgent")
	if socket == "" || socket == "SSH_AUTH_SOCK" {
		socket = "$SSH_AUTH_SOCK"
	}
	h.agent = expand(os.ExpandEnv(unlessNone(socket)))

	userFiles := cmp.Or(s.get("UserKnownHostsFile"), "~/.ssh/known_hosts ~/.ssh/known_hosts2")
	globalFiles := cmp.Or(s.get("GlobalKnownHostsFile"), "/etc/ssh/ssh_known_hosts")
	for name := range strings.FieldsSeq(userFiles + " " + globalFiles) {
		h.knownHosts = append(h.knownHosts, expand(name))
	}
	if t.KnownHosts != "" {
		h.knownHosts = []string{Path(t.Dir, t.KnownHosts)}
	}
}

func (h *hop) String() string { return h.user + "@" + net.JoinHostPort(h.host, h.port) }

func splitAddress(address string) (login, host, port string) {
	address = strings.TrimPrefix(address, "ssh://")
	if at := strings.LastIndexByte(address, '@'); at >= 0 {
		login, address = address[:at], address[at+1:]
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	return login, host, port
}

func localUser() string {
	if u, err := user.Current(); err == nil {
		return u.Username[strings.LastIndexByte(u.Username, '\\')+1:] // Windows puts the domain first
	}
	return os.Getenv("USER")
}

func unlessNone(setting string) string {
	if strings.EqualFold(setting, "none") {
		return ""
	}
	return setting
}
