package ec2

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/plan"
)

// The kinds of resource.
const (
	kindInstance = "instance"
	kindGroup    = "security group"
	kindKey      = "key pair"
	kindVolume   = "volume"
)

// A resource is something of ours that its tags have led to.
type resource struct {
	fleet.Resource
	instance types.Instance
	// keptFor is how long an instance that is not Kept for ever outlives its work.
	keptFor time.Duration
}

func (r resource) state() types.InstanceStateName {
	if r.instance.State == nil {
		return ""
	}
	return r.instance.State.Name
}

func (r resource) terminated() bool { return r.state() == types.InstanceStateNameTerminated }

func (r resource) ending() bool {
	return r.terminated() || r.state() == types.InstanceStateNameShuttingDown
}

func filter(name string, values ...string) types.Filter {
	return types.Filter{Name: new(name), Values: values}
}

// A candidate is something that a search has returned, and that has yet to be shown to be ours.
type candidate struct {
	id       *string
	about    string
	tags     []types.Tag
	instance types.Instance
}

// find returns our resources of some kinds: those of one lease, or of all leases if none is named.
// What it found before an error is returned with it.
func (c *client) find(ctx context.Context, lease string, kinds ...string) ([]resource, error) {
	byTag := filter("tag-key", tagLease)
	if lease != "" {
		byTag = filter("tag:"+tagLease, lease)
	}
	searches := map[string]func(context.Context, types.Filter) ([]candidate, error){
		kindInstance: c.searchInstances,
		kindGroup:    c.searchGroups,
		kindKey:      c.searchKeyPairs,
		kindVolume:   c.searchVolumes,
	}
	var found []resource
	for _, kind := range kinds {
		candidates, err := searches[kind](ctx, byTag)
		for _, item := range candidates {
			if r, ok := c.recognise(kind, lease, item); ok {
				found = append(found, r)
			}
		}
		if err != nil {
			return found, err
		}
	}
	return found, nil
}

// recognise returns the candidate as a resource if it is ours, and of that lease if one is named.
// What is found may be destroyed, so the search's filter alone is not trusted.
func (c *client) recognise(kind, lease string, item candidate) (resource, bool) {
	tags := map[string]string{}
	for _, t := range item.tags {
		tags[aws.ToString(t.Key)] = aws.ToString(t.Value)
	}
	if tags[tagRun] == "" || tags[tagLease] == "" {
		return resource{}, false
	}
	if lease != "" && tags[tagLease] != lease {
		return resource{}, false
	}
	if kind == kindInstance && !c.launchedFor(item.instance, tags[tagLease]) {
		return resource{}, false
	}
	expires, _ := time.Parse(time.RFC3339, tags[tagExpires]) // without a date, it is reaped only if it is named
	keptFor, _ := time.ParseDuration(tags[tagKeepFor])
	return resource{
		Resource: fleet.Resource{
			Kind:    kind,
			ID:      aws.ToString(item.id),
			Where:   c.region,
			About:   item.about,
			Run:     tags[tagRun],
			Host:    tags[tagHost],
			Expires: expires,
			Kept:    tags[tagKeep] == "true",
		},
		instance: item.instance,
		keptFor:  keptFor,
	}, true
}

// launchedFor reports whether we launched the instance for that lease. It goes by the client token,
// since the console's "Launch more like this" copies an instance's tags, but not its token.
func (c *client) launchedFor(instance types.Instance, lease string) bool {
	if instance.InstanceLifecycle == types.InstanceLifecycleTypeSpot {
		return true // the spot service launches it, and need not pass our token on
	}
	token := aws.ToString(instance.ClientToken)
	if token == "" {
		return c.overridden // only a mock of EC2 forgets a token
	}
	return strings.HasPrefix(token, resourceName(lease)+"-")
}

func (c *client) searchInstances(ctx context.Context, byTag types.Filter) ([]candidate, error) {
	instances, err := c.instances(ctx, &sdk.DescribeInstancesInput{Filters: []types.Filter{byTag}})
	var found []candidate
	for _, i := range instances {
		about := string(i.InstanceType) + ", " + string(resource{instance: i}.state())
		found = append(found, candidate{id: i.InstanceId, about: about, tags: i.Tags, instance: i})
	}
	return found, err
}

func (c *client) searchGroups(ctx context.Context, byTag types.Filter) ([]candidate, error) {
	groups, err := c.groups(ctx, byTag)
	var found []candidate
	for _, g := range groups {
		found = append(found, candidate{id: g.GroupId, about: aws.ToString(g.GroupName), tags: g.Tags})
	}
	return found, err
}

func (c *client) searchKeyPairs(ctx context.Context, byTag types.Filter) ([]candidate, error) {
	out, err := c.describeKeys.do(ctx, &sdk.DescribeKeyPairsInput{Filters: []types.Filter{byTag}})
	if err != nil {
		return nil, err
	}
	var found []candidate
	for _, k := range out.KeyPairs {
		found = append(found, candidate{id: k.KeyPairId, about: aws.ToString(k.KeyName), tags: k.Tags})
	}
	return found, nil
}

// searchVolumes leaves out the volumes that will end with their instance.
func (c *client) searchVolumes(ctx context.Context, byTag types.Filter) ([]candidate, error) {
	in := &sdk.DescribeVolumesInput{Filters: []types.Filter{byTag, filter("status", "available", "in-use")}}
	page := func(out *sdk.DescribeVolumesOutput) ([]types.Volume, *string) { return out.Volumes, out.NextToken }
	volumes, err := allPages(ctx, c.describeVolumes, in, &in.NextToken, page)
	var found []candidate
	for _, v := range volumes {
		size := plan.Format(aws.ToInt32(v.Size))
		if v.State != types.VolumeStateInUse {
			found = append(found, candidate{id: v.VolumeId, about: size + " GiB, detached", tags: v.Tags})
		} else if outlivesInstance(v) {
			found = append(found, candidate{id: v.VolumeId, about: size + " GiB, in use", tags: v.Tags})
		}
	}
	return found, err
}

// outlivesInstance reports whether a volume in use was asked to stay once its instance has ended.
func outlivesInstance(v types.Volume) bool {
	kept := slices.ContainsFunc(v.Tags, func(t types.Tag) bool { return aws.ToString(t.Key) == tagKeep })
	deleted := slices.ContainsFunc(v.Attachments, func(a types.VolumeAttachment) bool {
		return aws.ToBool(a.DeleteOnTermination)
	})
	return kept && !deleted
}

// instance returns nil for an id that EC2 does not know.
func (c *client) instance(ctx context.Context, id string) (*types.Instance, error) {
	found, err := c.instances(ctx, &sdk.DescribeInstancesInput{InstanceIds: []string{id}})
	for _, instance := range found {
		if aws.ToString(instance.InstanceId) == id {
			return &instance, nil
		}
	}
	if notFound(err) {
		return nil, nil
	}
	return nil, err
}

func (c *client) subnets(ctx context.Context, in *sdk.DescribeSubnetsInput) ([]types.Subnet, error) {
	page := func(out *sdk.DescribeSubnetsOutput) ([]types.Subnet, *string) { return out.Subnets, out.NextToken }
	return allPages(ctx, c.describeSubnets, in, &in.NextToken, page)
}

func (c *client) instances(ctx context.Context, in *sdk.DescribeInstancesInput) ([]types.Instance, error) {
	page := func(out *sdk.DescribeInstancesOutput) ([]types.Instance, *string) {
		var instances []types.Instance
		for _, r := range out.Reservations {
			instances = append(instances, r.Instances...)
		}
		return instances, out.NextToken
	}
	return allPages(ctx, c.describeInstances, in, &in.NextToken, page)
}

func (c *client) groups(ctx context.Context, filters ...types.Filter) ([]types.SecurityGroup, error) {
	in := &sdk.DescribeSecurityGroupsInput{Filters: filters}
	page := func(out *sdk.DescribeSecurityGroupsOutput) ([]types.SecurityGroup, *string) {
		return out.SecurityGroups, out.NextToken
	}
	return allPages(ctx, c.describeGroups, in, &in.NextToken, page)
}
