package ec2

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/inferbench/inferbench/internal/cost"
	"github.com/inferbench/inferbench/internal/plan"
)

func (f *mock) servePrices(c *client) {
	c.onDemand = func(context.Context, string, string) (cost.Price, error) {
		return cost.Price{PerHour: 2, Source: "the list"}, nil
	}
	change := func(zone, usd string, age time.Duration) types.SpotPrice {
		return types.SpotPrice{AvailabilityZone: &zone, SpotPrice: &usd, Timestamp: new(time.Now().Add(-age))}
	}
	type input = sdk.DescribeSpotPriceHistoryInput
	c.describeSpot = serve(f, func(in *input, out *sdk.DescribeSpotPriceHistoryOutput) error {
		all := []types.SpotPrice{change("a", "0.5", 0), change("a", "1.9", time.Hour), change("b", "0.7", time.Hour)}
		out.SpotPriceHistory = slices.DeleteFunc(all, func(p types.SpotPrice) bool {
			return in.AvailabilityZone != nil && *in.AvailabilityZone != *p.AvailabilityZone
		})
		return nil
	})
}

func TestASpotPriceIsBoundedByTheOnDemandOne(t *testing.T) {
	for _, c := range []struct {
		given  plan.EC2
		want   float64
		source string
	}{
		{plan.EC2{}, 2, "the list"},
		{plan.EC2{Spot: true}, 0.7, "the dearest zone of r"},
		{plan.EC2{Spot: true, Zone: "a"}, 0.5, "spot history for a"},
		{plan.EC2{Spot: true, Zone: "c"}, 0, ""},
	} {
		c.given.Region = "r"
		h := &host{Host: plan.Host{EC2: c.given}, connect: new(mock).connect}
		now, most, err := h.Price(t.Context())
		right := now.PerHour == c.want && most == 2 && strings.HasSuffix(now.Source, c.source)
		if !right || (err != nil) != (c.want == 0) {
			t.Errorf("%+v: got %+v, at most %v: %v", c.given, now, most, err)
		}
	}
}
