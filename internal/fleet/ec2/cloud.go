package ec2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/inferbench/inferbench/internal/fleet"
)

// Cloud finds our resources in those regions, or else in every one that is enabled.
func Cloud(regions []string) fleet.Cloud { return cloud{regions, connect} }

type cloud struct {
	regions []string
	connect connector
}

var everyKind = []string{kindInstance, kindGroup, kindKey, kindVolume}

func (cl cloud) List(ctx context.Context) ([]fleet.Resource, error) {
	regions, err := cl.regionsToSearch(ctx)
	if err != nil {
		return nil, err
	}
	found := make([][]fleet.Resource, len(regions))
	errs := cl.inEachRegion(ctx, regions, func(i int, c *client) error {
		resources, err := c.find(ctx, "", everyKind...)
		for _, r := range resources {
			if !r.terminated() {
				found[i] = append(found[i], r.Resource)
			}
		}
		return err
	})
	// Many organisations close most regions, where nothing can have been launched either.
	someSucceeded := slices.Contains(errs, nil)
	if len(cl.regions) == 0 && someSucceeded {
		errs = slices.DeleteFunc(errs, regionClosed)
	}
	return slices.Concat(found...), errors.Join(errs...)
}

// regionClosed reports whether the user may not even list a region's instances.
func regionClosed(err error) bool {
	e, ok := errors.AsType[*apiError](err)
	return ok && e.code == "UnauthorizedOperation" && e.action == "DescribeInstances"
}

func (cl cloud) regionsToSearch(ctx context.Context) ([]string, error) {
	regions := slices.Clone(cl.regions)
	if len(regions) == 0 {
		enabled, err := cl.enabledRegions(ctx)
		if err != nil {
			return nil, err
		}
		regions = enabled
	}
	slices.Sort(regions)
	return slices.Compact(regions), nil
}

func (cl cloud) enabledRegions(ctx context.Context) ([]string, error) {
	c, err := cl.connect(ctx, "")
	if err == nil && c.region == "" {
		c, err = cl.connect(ctx, "us-east-1")
	}
	if err != nil {
		return nil, err
	}
	out, err := c.describeRegions.do(ctx, &sdk.DescribeRegionsInput{})
	if err != nil {
		return nil, err
	}
	var regions []string
	for _, r := range out.Regions {
		if aws.ToString(r.OptInStatus) != "not-opted-in" {
			regions = append(regions, aws.ToString(r.RegionName))
		}
	}
	return regions, nil
}

func (cl cloud) End(ctx context.Context, resources []fleet.Resource) error {
	var regions []string
	for _, r := range resources {
		if !slices.Contains(regions, r.Where) {
			regions = append(regions, r.Where)
		}
	}
	notNamed := func(r resource) bool {
		return !slices.ContainsFunc(resources, func(named fleet.Resource) bool {
			return named.Where == r.Where && named.ID == r.ID
		})
	}
	errs := cl.inEachRegion(ctx, regions, func(_ int, c *client) error {
		// Only what still bears our tags is ended, whatever we were given.
		ours, findErr := c.find(ctx, "", everyKind...)
		endErr := c.end(ctx, slices.DeleteFunc(ours, notNamed))
		return errors.Join(findErr, endErr)
	})
	return errors.Join(errs...)
}

// inEachRegion works in all the regions at once, and returns each one's error.
func (cl cloud) inEachRegion(ctx context.Context, regions []string, work func(int, *client) error) []error {
	errs := make([]error, len(regions))
	var group sync.WaitGroup
	for i, region := range regions {
		// Clients are made one at a time, as each may run a credential helper that asks the user something.
		c, err := cl.connect.regional(ctx, region)
		if err != nil {
			errs[i] = err
			break
		}
		group.Go(func() {
			if err := work(i, c); err != nil {
				errs[i] = fmt.Errorf("%s: %w", region, cmp.Or(ctx.Err(), err))
			}
		})
	}
	group.Wait()
	return errs
}
