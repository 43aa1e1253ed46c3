package ec2

import (
	"context"
	"encoding/base64"
	"net/netip"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/inferbench/inferbench/internal/fleet"
)

// A launchSpec is the plan's instance, with everything looked up.
type launchSpec struct {
	region string
	network
	image     types.Image
	disks     []types.BlockDeviceMapping
	userPart  string // the user's own user data, as a MIME part
	sshRanges []netip.Prefix
	gpus      int // NVIDIA's
	// capacityBlock says that the reservation is one, which a launch must state as its market.
	capacityBlock bool
}

// resolveSpec reuses what Check found, so that what is launched is what the user was shown.
func (h *host) resolveSpec(ctx context.Context, c *client) (*launchSpec, error) {
	if h.checked != nil && h.checked.region == c.region {
		return h.checked, nil
	}
	userPart, err := h.readUserPart()
	if err != nil {
		return nil, err
	}
	info, err := c.instanceType(ctx, h.EC2.InstanceType)
	if err != nil {
		return nil, err
	}
	image, err := h.findImage(ctx, c, info)
	if err != nil {
		return nil, err
	}
	disks, err := blockDevices(h.EC2.EBS, image)
	if err != nil {
		return nil, err
	}
	network, err := h.findNetwork(ctx, c)
	if err != nil {
		return nil, err
	}
	sshRanges, err := h.sshRanges(ctx)
	if err != nil {
		return nil, err
	}
	return &launchSpec{
		region:        c.region,
		network:       network,
		image:         image,
		disks:         disks,
		userPart:      userPart,
		sshRanges:     sshRanges,
		gpus:          nvidiaGPUs(info),
		capacityBlock: h.EC2.CapacityBlock || c.isCapacityBlock(ctx, h.EC2.Reservation),
	}, nil
}

// isCapacityBlock says no where it may not ask. If that is wrong, EC2 refuses the launch and says why.
func (c *client) isCapacityBlock(ctx context.Context, reservation string) bool {
	if reservation == "" {
		return false
	}
	in := &sdk.DescribeCapacityReservationsInput{CapacityReservationIds: []string{reservation}}
	out, err := c.describeReservations.do(ctx, in)
	if err != nil || len(out.CapacityReservations) == 0 {
		return false
	}
	return out.CapacityReservations[0].ReservationType == types.CapacityReservationTypeCapacityBlock
}

// launchAccess is the part of a launch that lets us log in, and that may be made for one lease alone.
type launchAccess struct {
	keyName  string
	groups   []string
	userData string // holds the host key
}

func (h *host) launchRequest(
	lease *fleet.Lease, spec *launchSpec, subnet types.Subnet, access launchAccess,
) *sdk.RunInstancesInput {
	e := h.EC2
	in := &sdk.RunInstancesInput{
		MinCount:            new(int32(1)),
		MaxCount:            new(int32(1)),
		ImageId:             spec.image.ImageId,
		InstanceType:        types.InstanceType(e.InstanceType),
		KeyName:             nilIfZero(access.keyName),
		BlockDeviceMappings: spec.disks,
		UserData:            new(base64.StdEncoding.EncodeToString([]byte(access.userData))),
		MetadataOptions: &types.InstanceMetadataOptionsRequest{
			HttpTokens: types.HttpTokensStateRequired,
			// A limit of one hop keeps containers from reading the user data, which holds the host key.
			HttpPutResponseHopLimit: new(int32(1)),
		},
		TagSpecifications: tagsFor(e, lease,
			types.ResourceTypeInstance, types.ResourceTypeVolume, types.ResourceTypeNetworkInterface),
		InstanceInitiatedShutdownBehavior: types.ShutdownBehaviorTerminate,
		CapacityReservationSpecification:  h.capacityReservation(),
	}
	if e.PublicIP {
		in.NetworkInterfaces = []types.InstanceNetworkInterfaceSpecification{{
			DeviceIndex:              new(int32(0)),
			SubnetId:                 subnet.SubnetId,
			Groups:                   access.groups,
			AssociatePublicIpAddress: new(true),
			DeleteOnTermination:      new(true),
		}}
	} else {
		in.SubnetId = subnet.SubnetId
		in.SecurityGroupIds = access.groups
	}
	if e.InstanceProfile != "" {
		in.MetadataOptions.HttpPutResponseHopLimit = new(int32(2)) // a server in a container needs the role
		in.IamInstanceProfile = instanceProfile(e.InstanceProfile)
	}
	if spec.capacityBlock {
		in.InstanceMarketOptions = &types.InstanceMarketOptionsRequest{MarketType: types.MarketTypeCapacityBlock}
	}
	if e.Spot {
		in.InstanceMarketOptions = &types.InstanceMarketOptionsRequest{
			MarketType: types.MarketTypeSpot,
			SpotOptions: &types.SpotMarketOptions{
				// A persistent request would launch another instance once we had terminated this one.
				SpotInstanceType:             types.SpotInstanceTypeOneTime,
				InstanceInterruptionBehavior: types.InstanceInterruptionBehaviorTerminate,
			},
		}
		spotTags := tagsFor(e, lease, types.ResourceTypeSpotInstancesRequest)
		in.TagSpecifications = append(in.TagSpecifications, spotTags...)
	} else if e.KeptForEver() {
		in.InstanceInitiatedShutdownBehavior = types.ShutdownBehaviorStop
	}
	return in
}

func instanceProfile(nameOrARN string) *types.IamInstanceProfileSpecification {
	if strings.HasPrefix(nameOrARN, "arn:") {
		return &types.IamInstanceProfileSpecification{Arn: &nameOrARN}
	}
	return &types.IamInstanceProfileSpecification{Name: &nameOrARN}
}

// capacityReservation returns nil if the plan says nothing of reservations.
func (h *host) capacityReservation() *types.CapacityReservationSpecification {
	e := h.EC2
	switch {
	case e.Reservation != "" || e.ReservationGroup != "":
		return &types.CapacityReservationSpecification{
			CapacityReservationTarget: &types.CapacityReservationTarget{
				CapacityReservationId:               nilIfZero(e.Reservation),
				CapacityReservationResourceGroupArn: nilIfZero(e.ReservationGroup),
			},
		}
	case e.ReservationPreference != "":
		return &types.CapacityReservationSpecification{
			CapacityReservationPreference: types.CapacityReservationPreference(e.ReservationPreference),
		}
	}
	return nil
}

// nilIfZero leaves a zero value out of a request.
func nilIfZero[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}
