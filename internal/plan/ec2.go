package plan

import (
	"cmp"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"
)

// EC2 describes an instance to launch, or names one that exists.
type EC2 struct {
	Group
	InstanceType string `key:"instance_type" is:"axis,naming" help:"the type to launch"`
	InstanceID   string `key:"instance_id" is:"axis,naming" help:"a running instance to use instead, which is never stopped"`
	Region       string `key:"region" help:"default: that of the AWS settings"`

	AMI        string `key:"ami" help:"an image's id, or its kind: gpu, cpu or neuron (default: the kind that suits the type)"`
	AMIMapping string `key:"ami_mapping" is:"path" help:"a file of image ids by region and kind (default: Amazon's newest of the kind)"`
	UserData   string `key:"user_data" is:"path" help:"a shell script, cloud-config or MIME multipart file for the first boot"`
	EBS        EBS    `key:"ebs" help:"the disk"`

	Subnet          string `key:"subnet_id" help:"default: each of the VPC's in turn, until one has capacity"`
	VPC             string `key:"vpc_id" help:"default: the subnet's or the security group's, else the default VPC"`
	Zone            string `key:"zone" help:"launch only in this availability zone"`
	PublicIP        bool   `key:"public_ip" help:"ask for a public address where the subnet gives none"`
	SecurityGroups  List   `key:"security_groups" help:"your own, by name or id; a|b is the first of those that exists (default: one made for the run)"`
	SSHFrom         List   `key:"ssh_from" help:"the address ranges that may reach SSH, or none (default: this machine's public address)"`
	KeyName         string `key:"key_name" help:"your own key pair, whose private half is ssh.identity_file or in the agent (default: one made for the run)"`
	InstanceProfile string `key:"instance_profile" help:"by name or ARN (default: none)"`

	Spot                  bool   `key:"spot" help:"launch a spot instance"`
	Reservation           string `key:"capacity_reservation_id" help:"launch into this capacity reservation"`
	ReservationGroup      string `key:"capacity_reservation_group" help:"launch into the resource group of reservations with this ARN"`
	CapacityBlock         bool   `key:"capacity_block" help:"the reservation is a Capacity Block (default: ask EC2, if it has an id)"`
	ReservationPreference string `key:"capacity_reservation_preference" of:"open none" help:"whether to use any open reservation that matches"`

	Tags            Object        `key:"tags" help:"more tags for all that is made"`
	BootTimeout     time.Duration `key:"boot_timeout" default:"15m" help:"how long a new instance may take to answer over SSH"`
	UserDataTimeout time.Duration `key:"user_data_timeout" help:"how long the user data may run (default: until the deadline)"`
	Keep            bool          `key:"keep" help:"leave the instance running after the run"`
	KeepFor         time.Duration `key:"keep_for" help:"leave the instance running for this long after its work, and then have it end itself"`

	// TokenInUserData says that the user asked for the Hugging Face token to be put in the user data,
	// and has been warned. No key of a plan sets it.
	TokenInUserData bool
}

// KeptForEver reports whether only the user will end the instance, once it has begun its work.
func (e EC2) KeptForEver() bool { return e.Keep && e.KeepFor == 0 }

// EBS describes one volume. What it leaves out is the image's.
type EBS struct {
	Group
	Device              string `key:"device" help:"default: the image's root device"`
	SizeGiB             int    `key:"size_gib" min:"1" max:"65536" help:"default: the image's"`
	Type                string `key:"type" of:"gp3 gp2 io1 io2 st1 sc1 standard" help:"the volume's type"`
	IOPS                int    `key:"iops" min:"100" max:"256000" help:"for gp3, io1 and io2"`
	Throughput          int    `key:"throughput" min:"125" max:"2000" help:"in MiB/s, for gp3"`
	DeleteOnTermination bool   `key:"delete_on_termination" default:"true" help:"false leaves the volume behind"`
}

// TakesIOPS reports whether EC2 lets a type of volume be given its IOPS.
func TakesIOPS(volumeType string) bool {
	return slices.Contains([]string{"gp3", "io1", "io2"}, volumeType)
}

// Boots reports whether the type can be that of a root volume.
func (e EBS) Boots() bool { return e.Type != "st1" && e.Type != "sc1" }

// TagPrefix begins the tags by which we know our own resources.
const TagPrefix = "inferbench:"

// NoRange is the ssh_from that opens no port.
const NoRange = "none"

// ec2Formats are what the ids and names of EC2 look like.
var ec2Formats = []struct {
	key, example string
	pattern      *regexp.Regexp
}{
	{"ec2.instance_type", "g6e.xlarge", regexp.MustCompile(`^[a-z0-9-]+\.[a-z0-9-]+$`)},
	{"ec2.instance_id", "i-0123456789abcdef0", regexp.MustCompile(`^i-[0-9a-f]+$`)},
	{"ec2.region", "us-east-1", regexp.MustCompile(`^[a-z]+(-[a-z]+)+-[0-9]+$`)},
	{"ec2.ami", "ami-0123456789abcdef0, gpu, cpu or neuron", regexp.MustCompile(`^(ami-[0-9a-f]+|gpu|cpu|neuron)$`)},
	{"ec2.subnet_id", "subnet-0123456789abcdef0", regexp.MustCompile(`^subnet-[0-9a-f]+$`)},
	{"ec2.vpc_id", "vpc-0123456789abcdef0", regexp.MustCompile(`^vpc-[0-9a-f]+$`)},
	{"ec2.capacity_reservation_id", "cr-0123456789abcdef0", regexp.MustCompile(`^cr-[0-9a-f]+$`)},
	{"ec2.capacity_reservation_group", "arn:aws:resource-groups:…", regexp.MustCompile(`^arn:`)},
}

func (c *Cell) resolveEC2() *keyError {
	e, s := &c.Host.EC2, c.Host.SSH
	for _, format := range ec2Formats {
		text := Lookup(format.key).in(c.fields()).String()
		if text != "" && !format.pattern.MatchString(text) {
			return invalid(format.key, "%q is not like %s", text, format.example)
		}
	}
	if e.InstanceType == "" && e.InstanceID == "" {
		return invalid("ec2.instance_type", "missing: give a type to launch, or an instance_id")
	}
	if err := c.check(slices.Concat(e.rules(s), e.EBS.rules())...); err != nil {
		return err
	}
	if e.InstanceID == "" && s.Jump != "" && e.SSHFrom == nil && e.SecurityGroups == nil {
		return invalid("ssh.jump", "needs ec2.ssh_from with the jump host's address, or ec2.security_groups")
	}
	e.Keep = e.Keep || e.KeepFor > 0
	c.nameHost(cmp.Or(e.InstanceID, e.InstanceType))
	if err := e.checkRanges(s); err != nil {
		return err
	}
	return e.checkTags()
}

func (e *EC2) rules(s SSH) []rule {
	launches := e.InstanceID == ""
	return []rule{
		s.oneRoute(),
		never("cannot go with ec2, which finds the address", "ssh.address"),
		onlyIf(launches, "is for an instance to launch, so it cannot go with instance_id", launchKeys()...),
		onlyIf(!launches, "is for a machine that exists: one that we launch gets its host key from us", "ssh.host_key"),
		onlyIf(!launches || e.KeyName != "", "needs ec2.key_name, the key pair that it belongs to",
			"ssh.identity_file"),
		onlyIf(e.SecurityGroups == nil,
			"cannot go with security_groups, whose rules are left as they are", "ec2.ssh_from"),
		onlyIf(!e.Spot, "cannot go with spot", "ec2.capacity_reservation_id", "ec2.capacity_reservation_group"),
		onlyIf(e.Reservation == "", "cannot go with capacity_reservation_id", "ec2.capacity_reservation_group"),
		onlyIf(e.Reservation != "" || e.ReservationGroup != "", "needs a named reservation", "ec2.capacity_block"),
		onlyIf(e.Reservation == "" && e.ReservationGroup == "",
			"cannot go with a named reservation", "ec2.capacity_reservation_preference"),
	}
}

// launchKeys names the keys of ec2 that mean nothing for an instance that exists.
func launchKeys() []string {
	var names []string
	for _, k := range Keys.below("hosts", []string{"ec2"}) {
		if !slices.Contains([]string{"instance_id", "region", "keep", "keep_for"}, k.word()) {
			names = append(names, k.Name)
		}
	}
	return names
}

func (e EBS) rules() []rule {
	return []rule{
		onlyIf(e.Type == "" || TakesIOPS(e.Type), "is only for gp3, io1 and io2", "ec2.ebs.iops"),
		onlyIf(e.Type == "" || e.Type == "gp3", "is only for gp3", "ec2.ebs.throughput"),
		onlyIf(e.IOPS != 0 || !strings.HasPrefix(e.Type, "io"), e.Type+" needs ec2.ebs.iops", "ec2.ebs.type"),
		onlyIf(e.Device != "" || e.Boots(),
			e.Type+" cannot be a root volume: name another ec2.ebs.device", "ec2.ebs.type"),
	}
}

func (e *EC2) checkRanges(s SSH) *keyError {
	if slices.Equal(e.SSHFrom, List{NoRange}) {
		if s.ProxyCommand == "" {
			return invalid("ec2.ssh_from", "none needs ssh.proxy_command, as no port is open")
		}
		return nil
	}
	for _, text := range e.SSHFrom {
		if _, err := ParseRange(text); err != nil {
			return invalid("ec2.ssh_from", "%q is not an address or a range, such as 203.0.113.0/24", text)
		}
	}
	return nil
}

// ParseRange reads a range of addresses, or a single one.
func ParseRange(text string) (netip.Prefix, error) {
	if one, err := netip.ParseAddr(text); err == nil {
		return one.Prefix(one.BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	return prefix.Masked(), err
}

func (e *EC2) checkTags() *keyError {
	if len(e.Tags) > 40 { // EC2 allows 50, which must include ours.
		return invalid("ec2.tags", "may be 40 at most")
	}
	for _, name := range slices.Sorted(maps.Keys(e.Tags)) {
		switch e.Tags[name].(type) {
		case map[string]any, []any, nil:
			return invalid("ec2.tags", "%s needs one value", name)
		}
		lower := strings.ToLower(name)
		if strings.HasPrefix(lower, TagPrefix) || strings.HasPrefix(lower, "aws:") {
			return invalid("ec2.tags", "%s is a reserved name", name)
		}
		if name == "" || len([]rune(name)) > 128 || len([]rune(Format(e.Tags[name]))) > 256 {
			return invalid("ec2.tags", "a name has 1 to 128 characters, and a value 256 at most")
		}
	}
	return nil
}
