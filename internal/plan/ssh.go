package plan

import "strings"

// SSH says how to reach a machine. What it leaves out comes from ~/.ssh/config.
type SSH struct {
	Group
	Address      string `key:"address" is:"axis,naming" help:"[user@]host[:port], or a name of ~/.ssh/config"`
	User         string `key:"user" help:"who to log in as"`
	Port         int    `key:"port" min:"1" max:"65535" help:"default: 22"`
	IdentityFile string `key:"identity_file" is:"path" help:"the one private key to log in with (default: the agent's, and the usual files)"`
	HostKey      string `key:"host_key" help:"the machine's public key or its SHA256: fingerprint, in place of known_hosts"`
	KnownHosts   string `key:"known_hosts" is:"path" help:"a file to use in place of ~/.ssh/known_hosts"`
	Config       string `key:"config" is:"path" help:"a file to use in place of ~/.ssh/config"`
	Jump         string `key:"jump" help:"the machines to go through, as for ssh -J"`
	ProxyCommand string `key:"proxy_command" help:"a shell command that connects its input and output to the machine; {instance_id}, {region}, {host}, {port} and {user} are filled in"`
}

func (c *Cell) resolveSSH() *keyError {
	s := c.Host.SSH
	switch {
	case s.Address == "":
		return invalid("ssh.address", "missing: give the machine's address")
	case strings.Contains(s.ProxyCommand, "{instance_id}") || strings.Contains(s.ProxyCommand, "{region}"):
		return invalid("ssh.proxy_command", "{instance_id} and {region} need ec2")
	}
	c.nameHost(s.Address)
	return c.check(s.oneRoute())
}

// oneRoute is the rule that a machine is reached through jump hosts or through a command, but not both.
func (s SSH) oneRoute() rule {
	return onlyIf(s.ProxyCommand == "", "cannot go with proxy_command", "ssh.jump")
}
