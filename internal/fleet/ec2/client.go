package ec2

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/inferbench/inferbench/internal/awsauth"
	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/fleet"
)

type operation[In, Out any] func(context.Context, *In, ...func(*sdk.Options)) (*Out, error)

// A client is the operations that we use, in one region. It holds functions, because with
// the SDK's client behind an interface the linker would keep every operation that EC2 has.
type client struct {
	region string
	// overridden says that the endpoint is not AWS's own, so that its addresses may be made up.
	overridden bool
	onDemand   func(ctx context.Context, instanceType, region string) (cost.Price, error)

	describeRegions   operation[sdk.DescribeRegionsInput, sdk.DescribeRegionsOutput]
	describeTypes     operation[sdk.DescribeInstanceTypesInput, sdk.DescribeInstanceTypesOutput]
	describeImages    operation[sdk.DescribeImagesInput, sdk.DescribeImagesOutput]
	describeSubnets   operation[sdk.DescribeSubnetsInput, sdk.DescribeSubnetsOutput]
	describeGroups    operation[sdk.DescribeSecurityGroupsInput, sdk.DescribeSecurityGroupsOutput]
	describeKeys      operation[sdk.DescribeKeyPairsInput, sdk.DescribeKeyPairsOutput]
	describeInstances operation[sdk.DescribeInstancesInput, sdk.DescribeInstancesOutput]
	describeVolumes   operation[sdk.DescribeVolumesInput, sdk.DescribeVolumesOutput]
	describeSpot      operation[sdk.DescribeSpotPriceHistoryInput, sdk.DescribeSpotPriceHistoryOutput]
	importKey         operation[sdk.ImportKeyPairInput, sdk.ImportKeyPairOutput]
	createGroup       operation[sdk.CreateSecurityGroupInput, sdk.CreateSecurityGroupOutput]
	authorize         operation[sdk.AuthorizeSecurityGroupIngressInput, sdk.AuthorizeSecurityGroupIngressOutput]
	revoke            operation[sdk.RevokeSecurityGroupIngressInput, sdk.RevokeSecurityGroupIngressOutput]
	run               operation[sdk.RunInstancesInput, sdk.RunInstancesOutput]
	terminate         operation[sdk.TerminateInstancesInput, sdk.TerminateInstancesOutput]
	deleteKey         operation[sdk.DeleteKeyPairInput, sdk.DeleteKeyPairOutput]
	deleteGroup       operation[sdk.DeleteSecurityGroupInput, sdk.DeleteSecurityGroupOutput]
	deleteVolume      operation[sdk.DeleteVolumeInput, sdk.DeleteVolumeOutput]

	describeReservations operation[sdk.DescribeCapacityReservationsInput, sdk.DescribeCapacityReservationsOutput]
}

// A connector returns a region's client. An empty region stands for that of the AWS settings,
// and if they name none, the client has none.
type connector func(ctx context.Context, region string) (*client, error)

func connect(ctx context.Context, region string) (*client, error) {
	settings, err := awsauth.Load(ctx, region)
	if err != nil {
		return nil, err
	}
	_, err = settings.Retrieve(ctx)
	if errors.Is(err, awsauth.ErrNoCredentials) {
		return nil, fmt.Errorf("%w for AWS: set AWS_PROFILE, or run aws configure", fleet.ErrNoAccess)
	}
	if err != nil {
		return nil, err
	}
	// The SDK would repeat a launch whose answer was lost, without looking for it first.
	c := sdk.NewFromConfig(settings.Config, func(o *sdk.Options) {
		o.Retryer = aws.NopRetryer{}
		o.RetryMaxAttempts = 0
	})
	return &client{
		region:     settings.Region,
		overridden: strings.TrimSpace(aws.ToString(c.Options().BaseEndpoint)) != "",
		onDemand:   cost.OnDemand,

		describeRegions:   c.DescribeRegions,
		describeTypes:     c.DescribeInstanceTypes,
		describeImages:    c.DescribeImages,
		describeSubnets:   c.DescribeSubnets,
		describeGroups:    c.DescribeSecurityGroups,
		describeKeys:      c.DescribeKeyPairs,
		describeInstances: c.DescribeInstances,
		describeVolumes:   c.DescribeVolumes,
		describeSpot:      c.DescribeSpotPriceHistory,
		importKey:         c.ImportKeyPair,
		createGroup:       c.CreateSecurityGroup,
		authorize:         c.AuthorizeSecurityGroupIngress,
		revoke:            c.RevokeSecurityGroupIngress,
		run:               c.RunInstances,
		terminate:         c.TerminateInstances,
		deleteKey:         c.DeleteKeyPair,
		deleteGroup:       c.DeleteSecurityGroup,
		deleteVolume:      c.DeleteVolume,

		describeReservations: c.DescribeCapacityReservations,
	}, nil
}

var errNoRegion = errors.New("no region: set ec2.region, or AWS_REGION")

// regional connects, and fails if the client would have no region.
func (connect connector) regional(ctx context.Context, region string) (*client, error) {
	c, err := connect(ctx, region)
	if err == nil && c.region == "" {
		return nil, errNoRegion
	}
	return c, err
}
