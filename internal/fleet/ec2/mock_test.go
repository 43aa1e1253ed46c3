package ec2

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
)

// A mock is EC2 at its most awkward, which moto never is. What it makes shows up late, its lists come an item
// at a time, and an instance is slow to end and holds its group until then. It ignores client tokens.
type mock struct {
	mu        sync.Mutex
	lag       time.Duration // how long a new resource takes to show up
	resources []*mockResource
	owner     string // the account
	// While unlisted is set, a search shows no instance. While stale is set, neither does asking for one by id.
	unlisted, stale bool
	calls           []string
	// before may fail a call, and after may lose its answer.
	before, after hook
}

type hook func(action string, in any) error

type mockResource struct {
	kind, id, name string
	tags           []types.Tag
	created, ended time.Time
	launch         *sdk.RunInstancesInput
	ranges         []string
	public         string        // a key pair's
	instance       *mockResource // a volume's instance
}

const shuttingDown = 7 * time.Minute

var errLost = errors.New("connection reset")

func refuse(code string) error { return &smithy.GenericAPIError{Code: code} }

func (t *mockResource) gone() bool {
	return !t.ended.IsZero() && (t.kind != kindInstance || time.Since(t.ended) >= shuttingDown)
}

func (t *mockResource) instanceState() types.InstanceStateName {
	switch {
	case t.gone():
		return types.InstanceStateNameTerminated
	case !t.ended.IsZero():
		return types.InstanceStateNameShuttingDown
	}
	return types.InstanceStateNameRunning
}

func (f *mock) all(kind string) []*mockResource {
	return slices.DeleteFunc(slices.Clone(f.resources), func(t *mockResource) bool { return t.kind != kind })
}

// left returns the ids of what still exists.
func (f *mock) left() []string {
	var ids []string
	for _, t := range f.resources {
		if !t.gone() {
			ids = append(ids, t.id)
		}
	}
	return ids
}

func (f *mock) add(kind, name string, tags []types.TagSpecification) *mockResource {
	t := &mockResource{kind: kind, id: fmt.Sprint(kind[:1], "-", len(f.resources)), name: name, created: time.Now()}
	if tags != nil {
		t.tags = tags[0].Tags
	}
	f.resources = append(f.resources, t)
	return t
}

// visible ignores filters: the client must not count on them to spare what is not ours.
func (f *mock) visible(kind string) []*mockResource {
	return slices.DeleteFunc(f.all(kind), func(t *mockResource) bool {
		tooNew := time.Since(t.created) < f.lag
		deleted := kind != kindInstance && t.gone()
		return tooNew || deleted
	})
}

func (f *mock) get(kind, idOrName string) *mockResource {
	for _, t := range f.visible(kind) {
		if t.id == idOrName || t.name == idOrName {
			return t
		}
	}
	return nil
}

func (f *mock) addNamed(kind string, name *string, tags []types.TagSpecification) (*string, error) {
	if slices.ContainsFunc(f.all(kind), func(t *mockResource) bool { return t.name == *name && !t.gone() }) {
		return nil, refuse("Invalid.Duplicate")
	}
	return &f.add(kind, *name, tags).id, nil
}

func (f *mock) end(kind, id string) error {
	t := f.get(kind, id)
	if t == nil {
		return refuse("Invalid.NotFound")
	}
	if t.ended.IsZero() {
		t.ended = time.Now()
	}
	return nil
}

// page gives an empty page first, and then one item each.
func page(resources []*mockResource, token *string) ([]*mockResource, *string) {
	n, _ := strconv.Atoi(aws.ToString(token))
	if n >= len(resources) {
		return resources[max(0, min(n, len(resources))-1):], nil
	}
	return resources[max(0, n-1):n], new(strconv.Itoa(n + 1))
}

// serve makes an operation of a handler, with the mock's hooks around it.
func serve[In, Out any](f *mock, handle func(*In, *Out) error) operation[In, Out] {
	return func(ctx context.Context, in *In, _ ...func(*sdk.Options)) (*Out, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		action := strings.TrimSuffix(reflect.TypeFor[In]().Name(), "Input")
		out := new(Out)
		f.calls = append(f.calls, action)
		err := ctx.Err()
		if err == nil && f.before != nil {
			err = f.before(action, in)
		}
		if err == nil {
			err = handle(in, out)
			if f.after != nil {
				err = errors.Join(f.after(action, in), err)
			}
		}
		if errors.Is(err, errLost) {
			return nil, errLost
		}
		if err != nil {
			return nil, err
		}
		return out, nil
	}
}

func (f *mock) connect(_ context.Context, region string) (*client, error) {
	c := &client{region: region}
	f.serveCatalogue(c)
	f.serveKeyPairs(c)
	f.serveGroups(c)
	f.serveInstances(c)
	f.serveVolumes(c)
	f.servePrices(c)
	return c, nil
}

const capacityBlock = "cr-b10c"

func isBlock(in *sdk.RunInstancesInput) bool {
	reserved := in.CapacityReservationSpecification
	return reserved != nil && reserved.CapacityReservationTarget != nil &&
		aws.ToString(reserved.CapacityReservationTarget.CapacityReservationId) == capacityBlock
}

func marketOf(in *sdk.RunInstancesInput) types.MarketType {
	if in.InstanceMarketOptions == nil {
		return ""
	}
	return in.InstanceMarketOptions.MarketType
}

func describeReservation(in *sdk.DescribeCapacityReservationsInput, out *sdk.DescribeCapacityReservationsOutput) error {
	out.CapacityReservations = []types.CapacityReservation{{ReservationType: types.CapacityReservationTypeDefault}}
	if in.CapacityReservationIds[0] == capacityBlock {
		out.CapacityReservations[0].ReservationType = types.CapacityReservationTypeCapacityBlock
	}
	return nil
}

func (f *mock) serveInstances(c *client) {
	c.describeReservations = serve(f, describeReservation)
	c.run = serve(f, func(in *sdk.RunInstancesInput, out *sdk.RunInstancesOutput) error {
		switch {
		case aws.ToBool(in.DryRun):
			return refuse("DryRunOperation")
		case f.get(kindGroup, in.SecurityGroupIds[0]) == nil:
			return refuse("InvalidGroup.NotFound")
		case f.get(kindKey, *in.KeyName) == nil:
			return refuse("InvalidKeyPair.NotFound")
		}
		if isBlock(in) != (marketOf(in) == types.MarketTypeCapacityBlock) {
			return refuse("InvalidParameterValue")
		}
		t := f.add(kindInstance, "", in.TagSpecifications)
		t.launch = in
		out.Instances = []types.Instance{{InstanceId: &t.id}}
		return nil
	})
	c.describeInstances = serve(f, func(in *sdk.DescribeInstancesInput, out *sdk.DescribeInstancesOutput) error {
		var resources []*mockResource
		if in.InstanceIds != nil {
			resources = []*mockResource{f.get(kindInstance, in.InstanceIds[0])}
			if resources[0] == nil || f.stale {
				return refuse("InvalidInstanceID.NotFound")
			}
		} else if !f.unlisted && !f.stale {
			resources, out.NextToken = page(f.visible(kindInstance), in.NextToken)
		}
		for _, t := range resources {
			instance := types.Instance{
				InstanceId:      &t.id,
				Tags:            t.tags,
				State:           &types.InstanceState{Name: t.instanceState()},
				ClientToken:     t.launch.ClientToken,
				PublicIpAddress: new("192.0.2.9"),
			}
			if marketOf(t.launch) == types.MarketTypeSpot {
				instance.InstanceLifecycle = types.InstanceLifecycleTypeSpot
				instance.ClientToken = new("0b6a3f0e-the-spot-service")
			}
			out.Reservations = append(out.Reservations, types.Reservation{Instances: []types.Instance{instance}})
		}
		return nil
	})
	c.terminate = serve(f, func(in *sdk.TerminateInstancesInput, _ *sdk.TerminateInstancesOutput) error {
		return f.end(kindInstance, in.InstanceIds[0])
	})
}

func (f *mock) serveVolumes(c *client) {
	c.describeVolumes = serve(f, func(in *sdk.DescribeVolumesInput, out *sdk.DescribeVolumesOutput) error {
		for _, t := range f.visible(kindVolume) {
			state := types.VolumeStateInUse
			if t.instance.gone() {
				state = types.VolumeStateAvailable
			}
			if slices.Contains(in.Filters[1].Values, string(state)) {
				out.Volumes = append(out.Volumes, types.Volume{VolumeId: &t.id, Tags: t.tags, State: state})
			}
		}
		return nil
	})
	c.deleteVolume = serve(f, func(in *sdk.DeleteVolumeInput, _ *sdk.DeleteVolumeOutput) error {
		if !f.get(kindVolume, *in.VolumeId).instance.gone() {
			return refuse("VolumeInUse")
		}
		return f.end(kindVolume, *in.VolumeId)
	})
}

func (f *mock) serveCatalogue(c *client) {
	c.describeRegions = serve(f, func(_ *sdk.DescribeRegionsInput, out *sdk.DescribeRegionsOutput) error {
		out.Regions = []types.Region{
			{RegionName: new("eu-west-1")},
			{RegionName: new("me-south-1"), OptInStatus: new("not-opted-in")},
		}
		return nil
	})
	c.describeTypes = serve(f, func(_ *sdk.DescribeInstanceTypesInput, out *sdk.DescribeInstanceTypesOutput) error {
		out.InstanceTypes = []types.InstanceTypeInfo{{
			GpuInfo:       &types.GpuInfo{Gpus: make([]types.GpuDeviceInfo, 1)},
			ProcessorInfo: &types.ProcessorInfo{SupportedArchitectures: []types.ArchitectureType{"x86_64"}},
		}}
		return nil
	})
	c.describeImages = serve(f, func(in *sdk.DescribeImagesInput, out *sdk.DescribeImagesOutput) error {
		for id, date := range map[string]string{"ami-01d": "2025", "ami-0e3": "2026", "ami-a64": "2020"} {
			image := types.Image{
				ImageId:        &id,
				Name:           new("Ubuntu"),
				CreationDate:   &date,
				State:          "available",
				Architecture:   "x86_64",
				RootDeviceName: new("/dev/sda1"),
				BlockDeviceMappings: []types.BlockDeviceMapping{
					{DeviceName: new("/dev/sda1"), Ebs: &types.EbsBlockDevice{VolumeSize: new(int32(75))}},
					{DeviceName: new("/dev/sdf"), Ebs: &types.EbsBlockDevice{}},
				},
			}
			if id == "ami-a64" {
				image.Architecture = "arm64"
			}
			if in.ImageIds == nil || in.ImageIds[0] == id {
				out.Images = append(out.Images, image)
			}
		}
		return nil
	})
	c.describeSubnets = serve(f, func(in *sdk.DescribeSubnetsInput, out *sdk.DescribeSubnetsOutput) error {
		for _, zone := range []string{"c", "a", "b"} {
			byID := in.Filters != nil && *in.Filters[0].Name == "subnet-id"
			if !byID || in.Filters[0].Values[0] == "subnet-"+zone {
				out.Subnets = append(out.Subnets, types.Subnet{
					SubnetId:            new("subnet-" + zone),
					AvailabilityZone:    &zone,
					VpcId:               new("vpc-1"),
					MapPublicIpOnLaunch: new(true),
					OwnerId:             new(f.owner),
				})
			}
		}
		return nil
	})
}

func (f *mock) serveKeyPairs(c *client) {
	c.importKey = serve(f, func(in *sdk.ImportKeyPairInput, out *sdk.ImportKeyPairOutput) error {
		id, err := f.addNamed(kindKey, in.KeyName, in.TagSpecifications)
		out.KeyPairId = id
		return err
	})
	c.describeKeys = serve(f, func(_ *sdk.DescribeKeyPairsInput, out *sdk.DescribeKeyPairsOutput) error {
		for _, t := range f.visible(kindKey) {
			pair := types.KeyPairInfo{KeyPairId: &t.id, KeyName: &t.name, Tags: t.tags, PublicKey: &t.public}
			out.KeyPairs = append(out.KeyPairs, pair)
		}
		return nil
	})
	c.deleteKey = serve(f, func(in *sdk.DeleteKeyPairInput, _ *sdk.DeleteKeyPairOutput) error {
		return f.end(kindKey, *in.KeyName)
	})
}

func (f *mock) serveGroups(c *client) {
	c.createGroup = serve(f, func(in *sdk.CreateSecurityGroupInput, out *sdk.CreateSecurityGroupOutput) error {
		id, err := f.addNamed(kindGroup, in.GroupName, in.TagSpecifications)
		out.GroupId = id
		return err
	})
	c.authorize = serve(f, f.authorize)
	c.revoke = serve(f, f.revoke)
	c.describeGroups = serve(f, func(in *sdk.DescribeSecurityGroupsInput, out *sdk.DescribeSecurityGroupsOutput) error {
		var resources []*mockResource
		resources, out.NextToken = page(f.visible(kindGroup), in.NextToken)
		for _, t := range resources {
			out.SecurityGroups = append(out.SecurityGroups, types.SecurityGroup{GroupId: &t.id, Tags: t.tags})
		}
		return nil
	})
	c.deleteGroup = serve(f, func(in *sdk.DeleteSecurityGroupInput, _ *sdk.DeleteSecurityGroupOutput) error {
		holdsGroup := func(t *mockResource) bool {
			return !t.gone() && slices.Contains(t.launch.SecurityGroupIds, *in.GroupId)
		}
		if slices.ContainsFunc(f.all(kindInstance), holdsGroup) {
			return refuse("DependencyViolation")
		}
		return f.end(kindGroup, *in.GroupId)
	})
}

func (f *mock) authorize(in *sdk.AuthorizeSecurityGroupIngressInput, _ *sdk.AuthorizeSecurityGroupIngressOutput) error {
	group := f.get(kindGroup, *in.GroupId)
	if group == nil {
		return refuse("InvalidGroup.NotFound")
	}
	if time.Since(group.created) < 2*f.lag {
		return refuse("UnauthorizedOperation") // a policy that goes by tags does not see them yet
	}
	cidr := *in.IpPermissions[0].IpRanges[0].CidrIp
	if slices.Contains(group.ranges, cidr) {
		return refuse("InvalidPermission.Duplicate")
	}
	group.ranges = append(group.ranges, cidr)
	return nil
}

func (f *mock) revoke(in *sdk.RevokeSecurityGroupIngressInput, _ *sdk.RevokeSecurityGroupIngressOutput) error {
	group := f.get(kindGroup, *in.GroupId)
	cidr := *in.IpPermissions[0].IpRanges[0].CidrIp
	group.ranges = slices.DeleteFunc(group.ranges, func(r string) bool { return r == cidr })
	return nil
}

// A mockMachine answers every command with its error.
type mockMachine struct {
	err     *error
	touches *atomic.Int32
}

func (m mockMachine) Exec(_ context.Context, argv []string, _ io.Reader, _ io.Writer) error {
	if slices.Contains(argv, "touch") {
		m.touches.Add(1)
		return nil
	}
	return *m.err
}

func (mockMachine) Close() {}
