//go:build lab

package labtest

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
)

const (
	// Region is the AWS region of every account.
	Region = "us-east-1"
	// AMI is the lab's Ubuntu image for GPUs. There is also one for CPUs, found by its name.
	AMI = "ami-067bd563cecc90173"
	// OperatorAddress is what the address look-up answers.
	OperatorAddress = "203.0.113.7"

	images = `[
{"ami_id": "` + AMI + `", "architecture": "x86_64",
 "name": "Deep Learning Base OSS Nvidia Driver GPU AMI (Ubuntu 24.04) 20260101"},
{"ami_id": "ami-06b21ccaeff8cd686", "architecture": "x86_64",
 "name": "al2023-ami-2023.6.20260101.0-kernel-6.1-x86_64"}]`
)

// Moto is a mock of AWS. It takes seconds to start, so tests share one, with an account each.
type Moto struct {
	url      string
	accounts atomic.Int64
	// requestMu lets one request through at a time, since moto's lists are not safe for concurrent use.
	requestMu sync.Mutex
}

// StartMoto starts a mock that stops when the test ends.
func StartMoto(t testing.TB) *Moto {
	t.Helper()
	list := filepath.Join(t.TempDir(), "amis.json")
	port := FreePort(t)
	must(t, os.WriteFile(list, []byte(images), 0o600))
	cmd := exec.Command(Path(t, "moto", "bin", "moto_server"), "-H", loopback, "-p", port)
	cmd.Env = append(isolatedEnv(t),
		"AWS_EC2_METADATA_DISABLED=true",
		"MOTO_AMIS_PATH="+list,
		"MOTO_ENABLE_AMI_VALIDATION=true",
		"MOTO_ENABLE_KEYPAIR_VALIDATION=true",
		"MOTO_EC2_ENABLE_INSTANCE_TYPE_VALIDATION=true",
	)
	m := &Moto{url: "http://" + loopback + ":" + port}
	serve(t, cmd, m.url+"/moto-api/")
	return m
}

// An Account is an EC2 of one test's own, in which each instance is a Machine.
// The addresses that moto makes up are never used: an instance is reached by its id.
type Account struct {
	faultInjector
	t                testing.TB
	moto             *Moto
	id, url, gateway string
	dir              string

	mu       sync.Mutex
	machines map[string]*Machine
}

// Account opens an empty account.
func (m *Moto) Account(t testing.TB) *Account {
	a := &Account{
		t:        t,
		moto:     m,
		id:       fmt.Sprint(100_000_000_000 + m.accounts.Add(1)),
		dir:      t.TempDir(),
		machines: map[string]*Machine{},
	}
	t.Cleanup(func() {
		for _, i := range a.Instances() {
			a.powerOff(i)
		}
	})
	server := httptest.NewServer(http.HandlerFunc(a.serve))
	t.Cleanup(server.Close)
	a.url = server.URL
	a.gateway = listen(t, a.connect)
	return a
}

// Env points the program at the account.
func (a *Account) Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=" + a.url, "AWS_REGION=" + Region, "AWS_ACCESS_KEY_ID=lab", "AWS_SECRET_ACCESS_KEY=lab",
		"AWS_EC2_METADATA_DISABLED=true", "INFERBENCH_ADDRESS_URL=" + a.url + "/address",
	}
}

// SSH returns the ssh mapping of a plan that reaches the account's instances.
func (a *Account) SSH() map[string]any {
	return map[string]any{
		"user":          userName(a.t),
		"proxy_command": helperCommand(a.t, relayProgram, a.gateway) + " {instance_id}",
	}
}

func (a *Account) serve(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/address" {
		fmt.Fprintln(w, OperatorAddress)
		return
	}
	if r.ParseForm() != nil {
		return
	}
	action := r.Form.Get("Action")
	if a.injectFault(w, action, false) {
		return
	}
	status, body := a.post(r.Form, r.Header.Get("Authorization"))
	if action == "TerminateInstances" {
		a.powerOffTerminated()
	}
	if !a.injectFault(w, action, true) {
		w.WriteHeader(status)
		_, _ = w.Write(body)
	}
}

// injectFault asks the hook about a call, and reports whether a fault has taken the place of its answer.
func (a *Account) injectFault(w http.ResponseWriter, action string, done bool) bool {
	switch a.step(action, done) {
	case Cut:
		panic(http.ErrAbortHandler)
	case Refuse:
		status, code := http.StatusForbidden, "UnauthorizedOperation"
		if done { // EC2 does not refuse what it has done
			status, code = http.StatusInternalServerError, "InternalError"
		}
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Response><Errors><Error>"+
			"<Code>%s</Code><Message>an injected fault</Message>"+
			"</Error></Errors></Response>", code)
		return true
	}
	return false
}

// post sends a call to moto, as this account.
func (a *Account) post(form url.Values, authorization string) (status int, body []byte) {
	a.moto.requestMu.Lock()
	defer a.moto.requestMu.Unlock()
	req, _ := http.NewRequest(http.MethodPost, a.moto.url, bytes.NewBufferString(form.Encode()))
	req.Close = true
	req.Header = http.Header{
		"Authorization":     {authorization},
		"X-Moto-Account-Id": {a.id},
		"Content-Type":      {"application/x-www-form-urlencoded"},
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return http.StatusBadGateway, []byte(err.Error())
	}
	defer resp.Body.Close()
	body, _ = io.ReadAll(resp.Body)
	return resp.StatusCode, body
}

// Call makes an EC2 call that the hook does not see. Its parameters are names and values in turn.
// It decodes the reply's XML into answer, unless that is nil.
func (a *Account) Call(answer any, action string, parameters ...string) {
	a.t.Helper()
	form := url.Values{"Action": {action}, "Version": {"2016-11-15"}}
	for i := 0; i < len(parameters); i += 2 {
		form.Set(parameters[i], parameters[i+1])
	}
	const authorization = "AWS4-HMAC-SHA256 Credential=lab/20260101/" + Region + "/ec2/aws4_request, " +
		"SignedHeaders=host, Signature=0"
	status, body := a.post(form, authorization)
	if status != http.StatusOK {
		a.t.Errorf("%s: %d %.500s", action, status, body)
		return
	}
	if answer == nil {
		return
	}
	if err := xml.Unmarshal(body, answer); err != nil {
		a.t.Errorf("%s: %v", action, err)
	}
}

// Left lists the instances that are not terminated, the key pairs, and the security groups but the default one.
func (a *Account) Left() []string {
	var left []string
	for _, i := range a.Instances() {
		if i.State != "terminated" {
			left = append(left, i.ID)
		}
	}
	var names struct {
		Groups []string `xml:"securityGroupInfo>item>groupName"`
		Keys   []string `xml:"keySet>item>keyName"`
	}
	a.Call(&names, "DescribeSecurityGroups")
	a.Call(&names, "DescribeKeyPairs")
	for _, name := range names.Groups {
		if name != "default" {
			left = append(left, "group "+name)
		}
	}
	for _, name := range names.Keys {
		left = append(left, "key "+name)
	}
	return left
}
