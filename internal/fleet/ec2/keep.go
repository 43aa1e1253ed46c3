package ec2

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/inferbench/inferbench/internal/fleet/ssh"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/shell"
)

// keptNotice tells what a kept instance costs, and how to end it. A time of 0 is for ever.
func (h *leasedHost) keptNotice(id string, keptFor time.Duration) string {
	cost := "is paid for by the hour"
	if h.USDPerHour > 0 {
		cost = fmt.Sprintf("costs $%.2f an hour, or $%.2f a day,", h.USDPerHour, 24*h.USDPerHour)
	}
	until := "until you end it"
	if keptFor > 0 {
		until = "until " + plan.ShortDuration(max(keptFor, h.lease.CollectWithin)) + " after its work, or " + until
	}
	return fmt.Sprintf("%s (%s in %s) is kept, and %s %s with: %s",
		id, h.EC2.InstanceType, h.client.region, cost, until, h.reapCommand())
}

// saveKeptKeys copies a kept instance's keys out of the lease's folder, which is about to be removed.
// It returns a line that tells how to log in with them.
func (h *leasedHost) saveKeptKeys(r resource) string {
	dir := ssh.Path("", "~/.inferbench/kept/"+r.ID)
	knownHosts := filepath.Join(dir, "known_hosts")
	hostKey, loadErr := loadOrMakeKey(h.lease.Dir, hostKeyFile)
	dirErr := os.MkdirAll(dir, 0o700)
	writeErr := os.WriteFile(knownHosts, []byte("* "+hostKey.public+"\n"), 0o600)
	err := errors.Join(loadErr, dirErr, writeErr)

	identity := ssh.Path(h.dir, h.SSH.IdentityFile)
	if h.EC2.KeyName == "" {
		identity = filepath.Join(dir, loginKeyFile)
		loginKey, loadErr := loadOrMakeKey(h.lease.Dir, loginKeyFile)
		writeErr := os.WriteFile(identity, []byte(loginKey.private), 0o600)
		err = errors.Join(err, loadErr, writeErr)
	}
	if err != nil {
		return "\nIts keys could not be saved: " + err.Error()
	}
	return "\nLog in with: " + h.loginCommand(r, knownHosts, identity)
}

func (h *leasedHost) loginCommand(r resource, knownHosts, identity string) string {
	command := []string{"ssh", "-o", "UserKnownHostsFile " + knownHosts}
	if identity != "" {
		command = append(command, "-i", identity)
	}
	if h.SSH.Port != 0 {
		command = append(command, "-p", fmt.Sprint(h.SSH.Port))
	}
	address := cmp.Or(aws.ToString(r.instance.PublicIpAddress), aws.ToString(r.instance.PrivateIpAddress))
	switch {
	case h.SSH.ProxyCommand != "":
		proxy := h.sshTarget(h.client, r.instance, h.journal.User).Proxy()
		command = append(command, "-o", "ProxyCommand "+proxy)
		address = r.ID
	case h.SSH.Jump != "":
		command = append(command, "-J", h.SSH.Jump)
		address = aws.ToString(r.instance.PrivateIpAddress)
	}
	user := cmp.Or(h.SSH.User, h.journal.User)
	command = append(command, user+"@"+address)
	return shell.Join(command...)
}
