//go:build lab

package labtest

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/crypto/ssh"
)

const sshdProgram = "/usr/sbin/sshd"

// A Machine is a real sshd on loopback, with a home folder of its own. It lets in the account that runs the test.
type Machine struct {
	faultInjector
	Home, User, Port string
	// HostKey is its public key, and KeyFile a private one that it lets in.
	HostKey, KeyFile string

	t       testing.TB
	dir     string
	driver  string // a folder that holds nvidia-smi, if it has one
	mu      sync.Mutex
	open    []*os.File
	off     bool
	serving sync.WaitGroup
}

// SSHD starts a machine. When the test ends, so does whatever runs on it.
func SSHD(t testing.TB) *Machine {
	t.Helper()
	m := &Machine{KeyFile: filepath.Join(t.TempDir(), "id_ed25519")}
	host, hostPublic := newKey(t)
	login, loginPublic := newKey(t)
	must(t, os.WriteFile(m.KeyFile, []byte(login), 0o600))
	must(t, m.boot(t, t.TempDir(), host, loginPublic, &m.faultInjector))
	t.Cleanup(m.powerOff)
	m.HostKey = hostPublic
	m.Port = listen(t, m.accept)
	return m
}

// Keys returns the ssh mapping of a plan that reaches the machine.
func (m *Machine) Keys() map[string]any {
	return map[string]any{
		"address":       m.User + "@" + loopback + ":" + m.Port,
		"identity_file": m.KeyFile,
		"host_key":      m.HostKey,
	}
}

// boot writes the machine's files in dir. No sshd runs until a connection comes.
func (m *Machine) boot(t testing.TB, dir, hostKey, authorized string, faults *faultInjector) error {
	if _, err := os.Stat(sshdProgram); err != nil {
		return fmt.Errorf("%w: run lab/install.sh", err)
	}
	if os.Geteuid() == 0 {
		_ = os.MkdirAll("/run/sshd", 0o755) // root's sshd wants it, and says so if it is missing
	}
	m.t = t
	m.dir = dir
	m.Home = filepath.Join(dir, "home")
	m.User = userName(t)
	hookPort := listen(t, func(conn net.Conn) { m.serveHook(conn, faults) })
	path := filepath.Join(Dir(t), "llama", "bin") + ":/usr/bin:/bin"
	if m.driver != "" {
		path += ":" + m.driver
	}
	config := fmt.Sprintf(`HostKey "%[1]s/host"
AuthorizedKeysFile "%[1]s/authorized_keys"
PidFile none
StrictModes no
UsePAM no
AuthenticationMethods publickey
PermitOpen 127.0.0.1:*
SetEnv "HOME=%[2]s" "%[3]s" "PATH=%[4]s" AWS_EC2_METADATA_DISABLED=true HF_ENDPOINT=http://127.0.0.1:1
ForceCommand %[5]s -
`, dir, m.Home, m.marker(), path, helperCommand(t, commandProgram, hookPort))
	files := map[string]string{"host": hostKey, "authorized_keys": authorized + "\n", "sshd_config": config}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return os.Mkdir(m.Home, 0o700)
}

// serveHook answers runCommand, which asks for a fault before it runs a command, and again after.
func (m *Machine) serveHook(conn net.Conn, faults *faultInjector) {
	defer conn.Close()
	readLine(conn) // the helper's argument, which only the relay needs
	for _, done := range []bool{false, true} {
		line, err := strconv.Unquote(readLine(conn))
		if err != nil {
			return
		}
		fault := faults.step(line, done)
		if fault == Cut {
			m.Drop()
		}
		fmt.Fprintln(conn, int(fault))
	}
}

// accept hands a connection to an sshd of its own, as inetd would.
func (m *Machine) accept(conn net.Conn) {
	socket, err := conn.(*net.TCPConn).File()
	conn.Close()
	m.mu.Lock()
	defer m.mu.Unlock()
	if err != nil || m.off {
		socket.Close()
		return
	}
	log := filepath.Join(m.dir, "sshd.log")
	cmd := exec.Command(sshdProgram, "-i", "-f", filepath.Join(m.dir, "sshd_config"), "-E", log)
	cmd.Stdin, cmd.Stdout = socket, socket
	cmd.Env = []string{m.marker()}
	if err := cmd.Start(); err != nil {
		m.t.Errorf("start sshd: %v", err)
		socket.Close()
		return
	}
	m.open = append(m.open, socket)
	m.serving.Go(func() {
		_ = cmd.Wait() // sshd fails whenever its client hangs up
		hangUp(socket)
		socket.Close()
	})
}

func hangUp(socket *os.File) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RDWR) })
	}
}

// Drop cuts every connection, and leaves the machine running.
func (m *Machine) Drop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, socket := range m.open {
		hangUp(socket)
	}
	m.open = nil
}

// marker is in the environment of all that was started on this machine, and of nothing else.
func (m *Machine) marker() string { return "LABTEST_MACHINE=" + m.dir }

// Processes returns the command lines of what runs on the machine, by process id. It needs Linux.
func (m *Machine) Processes() map[int]string {
	found := map[int]string{}
	files, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, file := range files {
		env, _ := os.ReadFile(file)
		if !bytes.Contains(env, []byte(m.marker()+"\x00")) {
			continue
		}
		dir := filepath.Dir(file)
		pid, _ := strconv.Atoi(filepath.Base(dir))
		line, _ := os.ReadFile(filepath.Join(dir, "cmdline"))
		found[pid] = strings.ReplaceAll(string(line), "\x00", " ")
	}
	return found
}

// KillWorkers does kill -9 to those of the processes that run a remote job.
func KillWorkers(processes map[int]string) {
	for pid, line := range processes {
		if strings.Contains(line, " __agent work ") {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may just have ended
		}
	}
}

func (m *Machine) powerOff() {
	m.mu.Lock()
	m.off = true
	m.mu.Unlock()
	m.Drop()
	for range 3 { // a process may start another before it is killed
		for pid := range m.Processes() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	m.serving.Wait()
	if m.t.Failed() {
		text, _ := os.ReadFile(filepath.Join(m.dir, "sshd.log"))
		m.t.Logf("sshd log:\n%.2000s", text)
	}
}

// listen serves a loopback port until the test ends.
func listen(t testing.TB, handle func(net.Conn)) (port string) {
	l, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		t.Error(err)
		return ""
	}
	t.Cleanup(func() { l.Close() })
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go handle(conn)
		}
	}()
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
}

// readLine reads nothing beyond the line, since the rest may be for sshd.
func readLine(conn net.Conn) string {
	var line []byte
	b := make([]byte, 1)
	for {
		_, err := conn.Read(b)
		if err != nil || b[0] == '\n' {
			return string(line)
		}
		line = append(line, b[0])
	}
}

// helperCommand returns the start of a shell command that runs one of the test binary's small programs.
func helperCommand(t testing.TB, program, port string) string {
	self, err := os.Executable()
	if err != nil {
		t.Error(err)
	}
	return fmt.Sprintf("'%s' %s %s", self, program, port)
}

func userName(t testing.TB) string {
	u, err := user.Current()
	if err != nil {
		t.Error(err)
		return ""
	}
	return u.Username
}

func newKey(t testing.TB) (private, public string) {
	_, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	must(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	must(t, err)
	private = string(pem.EncodeToMemory(block))
	public = strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
	return private, public
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
