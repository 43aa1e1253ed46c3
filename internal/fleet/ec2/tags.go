package ec2

import (
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/plan"
)

const (
	tagRun     = plan.TagPrefix + "run"
	tagHost    = plan.TagPrefix + "host"
	tagLease   = plan.TagPrefix + "lease"
	tagExpires = plan.TagPrefix + "expires"
	tagKeep    = plan.TagPrefix + "keep"
	tagKeepFor = plan.TagPrefix + "keep-for"
)

// resourceName returns the name of a lease's group and key pair, which also begins its client tokens.
func resourceName(lease string) string { return "inferbench-" + lease }

// tagsFor returns the tags to create resources with, so that there is no moment when one lacks them.
func tagsFor(e plan.EC2, lease *fleet.Lease, kinds ...types.ResourceType) []types.TagSpecification {
	var specs []types.TagSpecification
	for _, kind := range kinds {
		values := map[string]string{"Name": "inferbench-" + lease.Host}
		for name, v := range e.Tags {
			values[name] = plan.Format(v)
		}
		values[tagRun] = lease.Run
		values[tagHost] = lease.Host
		values[tagLease] = lease.ID
		values[tagExpires] = lease.Deadline.Add(e.KeepFor).UTC().Format(time.RFC3339)
		keptVolume := kind == types.ResourceTypeVolume && !e.EBS.DeleteOnTermination
		if e.KeptForEver() || keptVolume {
			values[tagKeep] = "true"
		} else if e.KeepFor > 0 {
			values[tagKeepFor] = plan.ShortDuration(e.KeepFor)
		}
		spec := types.TagSpecification{ResourceType: kind}
		for _, name := range slices.Sorted(maps.Keys(values)) {
			spec.Tags = append(spec.Tags, types.Tag{Key: new(name), Value: new(values[name])})
		}
		specs = append(specs, spec)
	}
	return specs
}
