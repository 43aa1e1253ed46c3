package orchestrator

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/inferbench/inferbench/internal/compat/fmbench"
	"github.com/inferbench/inferbench/internal/compat/pyconfig"
	"github.com/inferbench/inferbench/internal/plan"
)

const (
	// startupLimit is the orchestrator's own wait for a startup script.
	startupLimit = 1500 * time.Second
	// spareTime is what a deadline allows for booting, uploads and fetching results.
	spareTime = 30 * time.Minute
)

// An instance is an entry of instances that is to be deployed.
type instance struct {
	pyconfig.Value
	name, region string
	launchType   string // the instance type to launch; empty for an instance that exists already
	configs      []pyconfig.Value
	uploads      []upload
	// readUploads are those that a native run has looked for.
	readUploads []upload
	timeout     time.Duration // for each config
	host        plan.Values   // the plan keys of the host that stands for it
	// origins holds the config's value behind each of the host's keys, so that an error can name its line.
	origins map[string]pyconfig.Value
}

type upload struct{ local, remote string }

// keys returns a copy of the host's plan keys.
func (in *instance) keys() plan.Values { return maps.Clone(in.host) }

// set sets a key of the host to a value of the config, unless that value is empty.
func (in *instance) set(key string, v pyconfig.Value) {
	if v.Text() != "" {
		in.setFrom(key, v.Text(), v)
	}
}

// setFrom sets a key of the host, and records the config's value that it came from.
func (in *instance) setFrom(key string, value any, origin pyconfig.Value) {
	in.host[key] = value
	in.origins[key] = origin
}

// readInstance reads the entry of instances that has that number, counted from 1.
func (c *config) readInstance(v pyconfig.Value, number int) *instance {
	region := v.Get("region")
	in := &instance{
		Value:   v,
		region:  cmp.Or(region.Text(), c.region),
		host:    plan.Values{},
		origins: map[string]pyconfig.Value{},
	}
	in.setFrom("ec2.region", in.region, region)
	if in.region == "" {
		region.Fail("missing: set it here, as aws.region, or in AWS_REGION")
	}
	if v.Get("instance_id").Null() {
		in.launchType = v.Get("instance_type").Need()
		in.name = fmt.Sprintf("FMBench-%s-%d", in.launchType, number)
		c.describeLaunch(in)
	} else {
		c.describeExisting(in)
	}
	c.readWork(in)
	deadline := startupLimit + time.Duration(len(in.configs))*in.timeout + spareTime
	in.host["host"] = in.name
	in.host["deadline"] = deadline.String()
	// From the most general to the most particular, so that the last one wins.
	for _, scope := range []pyconfig.Value{c.infra, c.main, v} {
		in.addHostKeys("", scope.Get("inferbench"))
	}
	if _, err := in.resolve(); err != nil {
		in.failAtOrigin(err)
	}
	return in
}

// describeLaunch sets the host's keys for an instance that is to be launched.
func (c *config) describeLaunch(in *instance) {
	in.set("ec2.instance_type", in.Get("instance_type"))
	in.setVolume()
	in.setCapacityReservation()
	in.host["ec2.keep"] = !c.stepEnabled("delete_ec2_instance")
	in.host["ec2.tags"] = map[string]any{"Name": in.name}
	in.host["ec2.user_data_timeout"] = startupLimit.String()
	if profile := os.Getenv("FMBENCH_ROLE_ARN"); profile != "" {
		in.host["ec2.instance_profile"] = profile
	}
	c.chooseImage(in)
	in.set("ec2.vpc_id", c.setting("security_group", "vpc_id"))
	if !c.stepEnabled("security_group_creation") {
		// The orchestrator adds the region to the name of a group that it makes, so either name will do.
		group := c.setting("security_group", "group_name").Need()
		if !strings.HasPrefix(group, "sg-") {
			group += "-" + in.region + "|" + group
		}
		in.host["ec2.security_groups"] = []string{group}
	}
	if !c.stepEnabled("key_pair_generation") {
		c.chooseKey(in)
	}
}

func (in *instance) setVolume() {
	in.set("ec2.ebs.device", in.Get("device_name"))
	in.set("ec2.ebs.iops", in.Get("ebs_Iops"))
	in.set("ec2.ebs.size_gib", in.Get("ebs_VolumeSize"))
	in.set("ec2.ebs.type", in.Get("ebs_VolumeType"))
	if kind := in.Get("ebs_VolumeType").Text(); kind != "" && !plan.TakesIOPS(kind) {
		// ebs_Iops is often left over from shared defaults, and EC2 would refuse it for this type.
		delete(in.host, "ec2.ebs.iops")
	}
	in.host["ec2.ebs.delete_on_termination"] = in.Get("ebs_del_on_termination").Bool(true)
}

func (in *instance) setCapacityReservation() {
	id := in.Get("CapacityReservationId")
	group := in.Get("CapacityReservationResourceGroupArn")
	switch {
	case id.Text() != "":
		in.set("ec2.capacity_reservation_id", id)
	case group.Text() != "":
		in.set("ec2.capacity_reservation_group", group)
	default:
		in.host["ec2.capacity_reservation_preference"] = "none"
		in.set("ec2.capacity_reservation_preference", in.Get("CapacityReservationPreference"))
	}
}

// chooseImage reads ami_id: either an image's ID, or a kind such as {gpu} to look up in the mapping file.
func (c *config) chooseImage(in *instance) {
	image := in.Get("ami_id")
	if !image.IsMap() {
		image.Need()
		in.set("ec2.ami", image)
		return
	}
	for kind := range image.Pairs() {
		region := c.mapping.Get(in.region)
		switch {
		case c.mapping.Null():
			in.setFrom("ec2.ami", kind, image)
		case region.Null():
			image.Fail("%s has no region %s", c.mappingFile, in.region)
		case region.Get(kind).Null():
			image.Fail("%s has no %s image for %s", c.mappingFile, kind, in.region)
		default:
			in.set("ec2.ami", region.Get(kind))
		}
		return // Only the first key counts.
	}
}

// chooseKey uses a key pair that exists already. The orchestrator adds the region to the name of a pair that it
// makes, so the pair has that longer name if its file has.
func (c *config) chooseKey(in *instance) {
	name := c.setting("key_pair_gen", "key_pair_name")
	file := c.setting("key_pair_gen", "key_pair_fpath")
	regionalName := name.Need() + "_" + in.region
	path := file.Text()
	if file.Null() {
		path = firstExisting(
			filepath.Join("key_pair", regionalName+".pem"),
			filepath.Join("key_pair", name.Text()+".pem"),
			name.Text()+".pem",
		)
	}
	c.needFile(file.Or(name), path)
	in.host["ssh.identity_file"] = path
	in.host["ec2.key_name"] = name.Text()
	if filepath.Base(path) == regionalName+".pem" {
		in.host["ec2.key_name"] = regionalName
	}
}

// firstExisting returns the first of the paths that exists, or the very first if none does.
func firstExisting(paths ...string) string {
	for _, path := range paths {
		if exists(path) {
			return path
		}
	}
	return paths[0]
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

var instanceID = regexp.MustCompile(`^i-[0-9a-f]+$`)

// describeExisting names an instance that exists already, and sets its host's keys.
func (c *config) describeExisting(in *instance) {
	id := in.Get("instance_id")
	in.name = strings.Replace("FMBench-"+in.Get("instance_type").Text()+"-"+id.Text(), "--", "-", 1)
	in.set("ec2.instance_id", id)
	if !c.ToRun && !instanceID.MatchString(id.Text()) {
		c.Warn("%s: %q is not an instance's id", id.Where(), id.Text())
		in.host["ec2.instance_id"] = "i-0"
	}
	key := in.Get("private_key_fname")
	if key.Null() {
		key = c.setting("key_pair_gen", "key_pair_fpath")
	}
	if path := key.Text(); path != "" {
		if !exists(path) && !strings.HasSuffix(path, ".pem") {
			path += ".pem"
		}
		in.host["ssh.identity_file"] = path
		c.needFile(key, path)
	}
}

// needFile checks that the path, which came from v, is a file. If it is not, a run fails and a listing warns.
func (c *config) needFile(v pyconfig.Value, path string) {
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%s is a folder, not a file", path)
	}
	if err == nil {
		return
	}
	if c.ToRun {
		v.Fail("%v", err)
	} else {
		c.Warn("%v", v.Errorf("%w", err))
	}
}

// readWork reads what the instance is to do: its configs, their time limit, its uploads and its scripts.
func (c *config) readWork(in *instance) {
	timeout := in.Get("fmbench_complete_timeout")
	timeout.Need()
	in.timeout = time.Duration(min(timeout.Int(1, 1), 1e7)) * time.Second
	in.configs = in.Get("fmbench_config").Items()
	if in.configs == nil {
		in.Get("fmbench_config").Fail("missing")
	}
	for _, name := range in.configs {
		switch {
		case name.Text() == "" || name.Text() == "None":
			name.Fail("an entry is empty; {{config_file}} needs --fmbench-config-file, " +
				"or for plan and run -A config_file=FILE")
		case !fmbench.Remote(name.Text()):
			c.needFile(name, name.Text())
		}
	}
	for _, v := range in.Get("upload_files").Items() {
		u := upload{local: v.Get("local").Need(), remote: v.Get("remote").Need()}
		in.uploads = append(in.uploads, u)
		c.needFile(v.Get("local"), u.local)
	}
	if script := in.Get("startup_script"); !script.Null() {
		c.needFile(script, script.Text())
	}
	if script := in.Get("post_startup_script"); !script.Null() && !c.native {
		c.needFile(script, script.Text())
	}
}

// reservedKeys are the keys of a plan's host that an inferbench section may not set.
var reservedKeys = []string{"host", "setup", "upload", "ec2.user_data", "kubernetes"}

// addHostKeys reads an inferbench section, which holds keys of a plan's host for the settings that the
// orchestrator's own keys cannot express. The prefix is the path of a nested group, such as "ec2.".
func (in *instance) addHostKeys(prefix string, section pyconfig.Value) {
	for word, v := range section.Pairs() {
		key := plan.Lookup(prefix + word)
		switch {
		case key == nil || key.Section != "hosts" || slices.Contains(reservedKeys, key.Name):
			v.Fail("not a key that a host can be given here")
		case key.Name == "ssh" || key.Name == "ec2" || key.Name == "ec2.ebs":
			in.addHostKeys(key.Name+".", v)
		default:
			in.setFrom(key.Name, v.JSON(), v)
		}
	}
}

// resolve checks the host's keys, and returns the host as a plan has it.
func (in *instance) resolve() (plan.Host, error) {
	v := in.keys()
	v["unsupported"] = "it is only a host" // Such a cell needs no server.
	p, err := plan.Of(v)
	if err != nil {
		return plan.Host{}, err
	}
	p.Origin("")
	cells, err := p.Cells()
	if err != nil {
		return plan.Host{}, err
	}
	if len(cells) > 1 {
		return plan.Host{}, errors.New("a list would make several hosts of one instance")
	}
	return cells[0].Host, nil
}

// failAtOrigin reports an error of resolve at the config's value that its key came from, or else at the instance.
func (in *instance) failAtOrigin(err error) {
	problem := strings.TrimPrefix(err.Error(), ": ")
	key, rest, _ := strings.Cut(problem, ": ")
	if origin := in.origins[key]; origin.Node != nil {
		origin.Fail("%s", rest)
	} else {
		in.Fail("%s", problem)
	}
}
