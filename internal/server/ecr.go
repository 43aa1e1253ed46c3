package server

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"

	"github.com/inferbench/inferbench/internal/awsauth"
	"github.com/inferbench/inferbench/internal/secret"
)

var ecrImage = regexp.MustCompile(`^(\d+\.dkr\.ecr\.([a-z0-9-]+)\.amazonaws\.com(?:\.cn)?)/`)

// InECR reports whether an image is in one of AWS's registries, which even for AWS's own images need a login.
func InECR(image string) bool { return ecrImage.MatchString(image) }

// logInToECR logs Docker in, if it will have to pull the image from ECR.
func (l *launch) logInToECR(ctx context.Context) error {
	match := ecrImage.FindStringSubmatch(l.Image)
	if match == nil || exec.CommandContext(ctx, l.job.Docker, "image", "inspect", l.Image).Run() == nil {
		return nil
	}
	registry, region := match[1], match[2]
	password, err := awsauth.RegistryPassword(ctx, region)
	if err != nil {
		return fmt.Errorf("log in to %s: %w", registry, err)
	}
	login := exec.CommandContext(ctx, l.job.Docker, "login", "--username", "AWS", "--password-stdin", registry)
	login.Stdin = strings.NewReader(password)
	if out, err := login.CombinedOutput(); err != nil {
		return fmt.Errorf("log in to %s: %w: %.300s", registry, err, secret.New(password).Scrub(string(out)))
	}
	return nil
}
