package ec2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/inferbench/inferbench/internal/cost"
)

func (h *host) Price(ctx context.Context) (cost.Price, float64, error) {
	c, err := h.connect.regional(ctx, h.EC2.Region)
	if err != nil {
		return cost.Price{}, 0, err
	}
	return c.price(ctx, h.EC2.InstanceType, h.EC2.Zone, h.EC2.Spot)
}

func (e existing) Price(ctx context.Context) (cost.Price, float64, error) {
	c, err := e.host.connect.regional(ctx, e.host.EC2.Region)
	if err != nil {
		return cost.Price{}, 0, err
	}
	found, err := c.instances(ctx, &sdk.DescribeInstancesInput{InstanceIds: []string{e.host.EC2.InstanceID}})
	if err != nil || len(found) == 0 {
		return cost.Price{}, 0, err
	}
	instance := found[0]
	var zone string
	if instance.Placement != nil {
		zone = aws.ToString(instance.Placement.AvailabilityZone)
	}
	spot := instance.InstanceLifecycle == types.InstanceLifecycleTypeSpot
	return c.price(ctx, string(instance.InstanceType), zone, spot)
}

// price bounds a spot instance's by the on-demand one, above which it does not rise.
func (c *client) price(ctx context.Context, instanceType, zone string, spot bool) (cost.Price, float64, error) {
	onDemand, err := c.onDemand(ctx, instanceType, c.region)
	if !spot {
		return onDemand, onDemand.PerHour, err
	}
	now, spotErr := c.spotPrice(ctx, instanceType, zone)
	return now, onDemand.PerHour, errors.Join(err, spotErr)
}

// spotPrice returns the present price in a zone, or with no zone the highest of the region's.
func (c *client) spotPrice(ctx context.Context, instanceType, zone string) (cost.Price, error) {
	in := &sdk.DescribeSpotPriceHistoryInput{
		InstanceTypes:       []types.InstanceType{types.InstanceType(instanceType)},
		ProductDescriptions: []string{"Linux/UNIX"},
		StartTime:           new(time.Now()), // The last change before it is included.
	}
	if zone != "" {
		in.AvailabilityZone = &zone
	}
	changes, err := allPages(ctx, c.describeSpot, in, &in.NextToken,
		func(out *sdk.DescribeSpotPriceHistoryOutput) ([]types.SpotPrice, *string) {
			return out.SpotPriceHistory, out.NextToken
		})
	if err != nil {
		return cost.Price{}, err
	}
	latest := map[string]types.SpotPrice{}
	for _, change := range changes {
		where := aws.ToString(change.AvailabilityZone)
		if !aws.ToTime(change.Timestamp).Before(aws.ToTime(latest[where].Timestamp)) {
			latest[where] = change
		}
	}
	var highest float64
	for _, change := range latest {
		usd, _ := strconv.ParseFloat(aws.ToString(change.SpotPrice), 64) // One that is no number is none.
		highest = max(highest, usd)
	}
	if !(highest > 0) {
		return cost.Price{}, fmt.Errorf("%s has no spot price of %s", cmp.Or(zone, c.region), instanceType)
	}
	source := "AWS's spot history for " + cmp.Or(zone, "the dearest zone of "+c.region)
	return cost.Price{PerHour: highest}.From(source, time.Now()), nil
}
