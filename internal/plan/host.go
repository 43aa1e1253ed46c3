package plan

import (
	"cmp"
	"time"
)

// Host says which machine runs a cell.
type Host struct {
	Name       string  `key:"name" as:"host" flag:"-" is:"single" help:"the host's name in the results (default: its address, instance type or pod's image, else local)"`
	USDPerHour float64 `key:"usd_per_hour" min:"0.000001" max:"1000000" is:"setting" help:"what the host costs an hour, in US dollars"`

	Setup         List          `key:"setup" flag:"-" is:"setting,relative" help:"scripts to run on a remote host before its cells"`
	Upload        List          `key:"upload" flag:"-" is:"setting,relative" help:"more files and folders to put in the folder that scripts and commands start in"`
	Deadline      time.Duration `key:"deadline" default:"6h" is:"setting" help:"the longest that a remote host is used, or a launched machine lives"`
	CollectWithin time.Duration `key:"collect_within" default:"30m" is:"setting" help:"how long a finished machine waits for its results to be fetched"`

	SSH        SSH        `key:"ssh" help:"a machine to reach over SSH; with ec2, how to reach the instance"`
	EC2        EC2        `key:"ec2" help:"an EC2 instance"`
	Kubernetes Kubernetes `key:"kubernetes" help:"a Job in a cluster"`
}

// LocalHost is the name of a host that has none.
const LocalHost = "local"

// Label returns the host's name in the results.
func (h Host) Label() string { return cmp.Or(h.Name, LocalHost) }

// Kind returns the key that makes the host a remote one, or nothing for this machine.
func (h Host) Kind() string {
	switch {
	case h.Kubernetes.Given:
		return "kubernetes"
	case h.EC2.Given:
		return "ec2"
	case h.SSH.Given:
		return "ssh"
	}
	return ""
}

// Remote reports whether the host is another machine.
func (h Host) Remote() bool { return h.Kind() != "" }

func (c *Cell) resolveHost() *keyError {
	h := &c.Host
	if err := c.check(
		onlyIf(!h.EC2.Given && !h.SSH.Given, "cannot go with ssh or ec2", "kubernetes"),
		onlyIf(h.Kubernetes.Given, "needs a kubernetes host", "shards"),
		onlyIf(!c.Server.Managed(), "needs the url of a server that already runs", "shards"),
		onlyIf(!c.Load.warmsUpBeforeBurst(),
			"cannot go with a warm-up before a burst, since the shards would not burst together", "shards"),
		onlyIf(c.Load.Shards == 0, "cannot go with shards", "setup"),
	); err != nil {
		return err
	}
	switch h.Kind() {
	case "kubernetes":
		return c.resolveKubernetes()
	case "ec2":
		return c.resolveEC2()
	case "ssh":
		return c.resolveSSH()
	}
	if h.Name == LocalHost {
		h.Name = ""
	}
	return c.check(never("is for a remote host", "setup", "upload"))
}

// nameHost calls a host after its address or type, unless it has a name.
// One mapping with a list makes several hosts, which cannot share that name, so it is added to each.
func (c *Cell) nameHost(addressOrType string) {
	switch {
	case c.Host.Name == "":
		c.Host.Name = addressOrType
	case c.severalHosts:
		c.Host.Name += "-" + addressOrType
	}
	c.severalHosts = false
}
