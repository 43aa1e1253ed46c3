//go:build lab

package labtest

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net"
	"net/mail"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/inferbench/inferbench/internal/telemetry/gputest"
)

// An Instance is an EC2 instance, whether running or terminated.
type Instance struct {
	ID      string `xml:"instanceId"`
	Type    string `xml:"instanceType"`
	State   string `xml:"instanceState>name"`
	KeyName string `xml:"keyName"`
	Tags    []struct {
		Key   string `xml:"key"`
		Value string `xml:"value"`
	} `xml:"tagSet>item"`
}

// Tag returns a tag's value, or nothing.
func (i Instance) Tag(key string) string {
	for _, tag := range i.Tags {
		if tag.Key == key {
			return tag.Value
		}
	}
	return ""
}

// Instances returns every instance that the account ever launched.
func (a *Account) Instances() []Instance {
	var list struct {
		Instances []Instance `xml:"reservationSet>item>instancesSet>item"`
	}
	a.Call(&list, "DescribeInstances")
	return list.Instances
}

// UserData returns the user data that an instance was launched with.
func (a *Account) UserData(id string) []byte {
	var attribute struct {
		Value string `xml:"userData>value"`
	}
	a.Call(&attribute, "DescribeInstanceAttribute", "InstanceId", id, "Attribute", "userData")
	data, _ := base64.StdEncoding.DecodeString(attribute.Value)
	return data
}

// Existing launches an instance of the user's own, and returns it with the ssh mapping that reaches it.
func (a *Account) Existing() (id string, ssh map[string]any) {
	var launched struct {
		ID string `xml:"instancesSet>item>instanceId"`
	}
	a.Call(&launched, "RunInstances", "ImageId", AMI, "InstanceType", "m5.large", "MinCount", "1", "MaxCount", "1")
	m := SSHD(a.t)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.machines[launched.ID] = m
	ssh = a.SSH()
	ssh["identity_file"] = m.KeyFile
	ssh["host_key"] = m.HostKey
	return launched.ID, ssh
}

// Terminate ends an instance as its watchdog would, or EC2 itself.
func (a *Account) Terminate(id string) {
	a.Call(nil, "TerminateInstances", "InstanceId.1", id)
	a.powerOffTerminated()
}

// Drop cuts every connection to the instances, and leaves them running.
func (a *Account) Drop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, m := range a.machines {
		if m != nil {
			m.Drop()
		}
	}
}

// Processes returns the command lines of what runs on all the instances, by process id.
func (a *Account) Processes() map[int]string {
	a.mu.Lock()
	defer a.mu.Unlock()
	all := map[int]string{}
	for _, m := range a.machines {
		if m != nil {
			maps.Copy(all, m.Processes())
		}
	}
	return all
}

// connect serves the proxy command, which names an instance in its first line.
func (a *Account) connect(conn net.Conn) {
	id := readLine(conn)
	m := a.machine(id)
	if m == nil {
		conn.Close()
		return
	}
	m.accept(conn)
}

// machine boots an instance when it is first wanted. It returns nil for one that does not run.
func (a *Account) machine(id string) *Machine {
	a.mu.Lock()
	defer a.mu.Unlock()
	if m, known := a.machines[id]; known {
		return m
	}
	instances := a.Instances()
	i := slices.IndexFunc(instances, func(i Instance) bool { return i.ID == id && i.State == "running" })
	if i < 0 {
		return nil
	}
	m, err := a.boot(instances[i])
	if err != nil {
		a.t.Errorf("boot %s: %v", id, err)
	}
	a.machines[id] = m
	return m
}

// NoDriverTag, on an instance of a GPU type, leaves its machine without nvidia-smi.
const NoDriverTag = "lab-no-driver"

// boot makes the machine of an instance, with the host key in its user data and the login key of its key pair.
func (a *Account) boot(i Instance) (*Machine, error) {
	var pair struct {
		Public string `xml:"keySet>item>publicKey"`
	}
	a.Call(&pair, "DescribeKeyPairs", "KeyName.1", i.KeyName, "IncludePublicKey", "true")
	hostKey, err := hostKeyIn(a.UserData(i.ID))
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(a.dir, i.ID)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	m := new(Machine)
	hasGPU := strings.HasPrefix(i.Type, "g") || strings.HasPrefix(i.Type, "p")
	if hasGPU && i.Tag(NoDriverTag) == "" {
		m.driver = gputest.Install(a.t, 1)
	}
	if err := m.boot(a.t, dir, hostKey, pair.Public, &a.faultInjector); err != nil {
		return nil, err
	}
	return m, nil
}

// hostKeyIn reads user data as cloud-init would, but for the host key alone. No script in it is run.
func hostKeyIn(userData []byte) (string, error) {
	message, err := mail.ReadMessage(bytes.NewReader(userData))
	if err != nil {
		return "", err
	}
	_, parameters, _ := mime.ParseMediaType(message.Header.Get("Content-Type"))
	var config struct {
		Keys map[string]string `yaml:"ssh_keys"`
	}
	parts := multipart.NewReader(message.Body, parameters["boundary"])
	for {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) && config.Keys != nil {
			return config.Keys["ed25519_private"], nil
		}
		if err == nil && part.Header.Get("Content-Type") == "text/cloud-config" {
			err = yaml.NewDecoder(part).Decode(&config)
		}
		if err != nil {
			return "", fmt.Errorf("find the host key in the user data: %w", err)
		}
	}
}

func (a *Account) powerOffTerminated() {
	for _, i := range a.Instances() {
		if i.State == "terminated" {
			a.powerOff(i)
		}
	}
}

func (a *Account) powerOff(i Instance) {
	a.mu.Lock()
	m := a.machines[i.ID]
	a.machines[i.ID] = nil
	a.mu.Unlock()
	if m == nil {
		return
	}
	m.powerOff()
	// Each home folder holds a copy of the program, and a test may launch many machines.
	_ = os.RemoveAll(m.Home)
	if lease := i.Tag("inferbench:lease"); lease != "" {
		flags, _ := filepath.Glob("/var/tmp/inferbench-" + lease + ".*") // the only files outside its folder
		for _, flag := range flags {
			_ = os.Remove(flag)
		}
	}
}
