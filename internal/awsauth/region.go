package awsauth

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
)

// HomeRegion returns the region of the AWS settings, if they have one.
// If they have none and ask is set, it returns the region of the instance that this program runs on.
func HomeRegion(ctx context.Context, ask bool) string {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	var options []func(*config.LoadOptions) error
	if ask {
		options = append(options, config.WithEC2IMDSRegion())
	}
	settings, _ := config.LoadDefaultConfig(ctx, options...) // a launch reports bad settings
	return settings.Region
}
