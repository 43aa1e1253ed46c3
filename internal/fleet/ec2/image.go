package ec2

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/inferbench/inferbench/internal/fleet/ssh"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/yamlfile"
)

// amazonImages are the names of Amazon's own images of each kind.
var amazonImages = map[string]string{
	"gpu":    "Deep Learning *Base OSS Nvidia Driver GPU AMI (Ubuntu 24.04)*",
	"neuron": "Deep Learning AMI Neuron (Ubuntu 24.04)*",
	"cpu":    "al2023-ami-2023.*",
}

var platforms = map[string]string{"x86_64": "linux/amd64", "arm64": "linux/arm64"}

// findImage returns the image to launch, once it has found that the image suits the instance type.
func (h *host) findImage(ctx context.Context, c *client, info types.InstanceTypeInfo) (types.Image, error) {
	e := h.EC2
	architectures := linuxArchitectures(info)
	if architectures == nil {
		return types.Image{}, fmt.Errorf("%s does not run Linux on x86_64 or arm64", e.InstanceType)
	}
	ami := cmp.Or(e.AMI, imageKindFor(info))
	if amazonImages[ami] != "" && e.AMIMapping != "" {
		mapped, err := mappedImage(ssh.Path(h.dir, e.AMIMapping), c.region, ami)
		if err != nil {
			return types.Image{}, err
		}
		ami = mapped
	}
	image, err := c.newestImage(ctx, ami, architectures)
	if err != nil {
		return types.Image{}, err
	}
	id := aws.ToString(image.ImageId)
	switch {
	case image.State != types.ImageStateAvailable:
		return image, fmt.Errorf("the image %s is %s", id, image.State)
	case strings.EqualFold(string(image.Platform), "windows"):
		return image, fmt.Errorf("the image %s is of Windows, not Linux", id)
	case image.Architecture != "" && !slices.Contains(architectures, string(image.Architecture)):
		return image, fmt.Errorf("the image %s is for %s, and %s is %s",
			id, image.Architecture, e.InstanceType, architectures[0])
	}
	return image, nil
}

func (c *client) instanceType(ctx context.Context, name string) (types.InstanceTypeInfo, error) {
	in := &sdk.DescribeInstanceTypesInput{InstanceTypes: []types.InstanceType{types.InstanceType(name)}}
	out, err := c.describeTypes.do(ctx, in)
	invalid := hasCode(err, "InvalidInstanceType", "InvalidInstanceType.NotFound")
	if invalid || err == nil && len(out.InstanceTypes) == 0 {
		return types.InstanceTypeInfo{}, fmt.Errorf("%s has no instance type %s", c.region, name)
	}
	if err != nil {
		return types.InstanceTypeInfo{}, err
	}
	return out.InstanceTypes[0], nil
}

func nvidiaGPUs(info types.InstanceTypeInfo) int {
	if info.GpuInfo == nil {
		return 0
	}
	count := 0
	for _, gpu := range info.GpuInfo.Gpus {
		if strings.EqualFold(aws.ToString(gpu.Manufacturer), "NVIDIA") {
			count += max(1, int(aws.ToInt32(gpu.Count))) // a type with part of a GPU has a count of 0
		}
	}
	return count
}

// linuxArchitectures returns those of an instance type's architectures that our binary runs on.
func linuxArchitectures(info types.InstanceTypeInfo) []string {
	if info.ProcessorInfo == nil {
		return nil
	}
	var architectures []string
	for _, a := range info.ProcessorInfo.SupportedArchitectures {
		if platforms[string(a)] != "" {
			architectures = append(architectures, string(a))
		}
	}
	return architectures
}

// newestImage takes an image's id, or one of the kinds in amazonImages.
func (c *client) newestImage(ctx context.Context, ami string, architectures []string) (types.Image, error) {
	in := &sdk.DescribeImagesInput{ImageIds: []string{ami}}
	if name := amazonImages[ami]; name != "" {
		in = &sdk.DescribeImagesInput{Owners: []string{"amazon"}, Filters: []types.Filter{
			filter("name", name), filter("architecture", architectures...), filter("state", "available"),
		}}
	}
	page := func(out *sdk.DescribeImagesOutput) ([]types.Image, *string) { return out.Images, out.NextToken }
	images, err := allPages(ctx, c.describeImages, in, &in.NextToken, page)
	invalid := strings.HasPrefix(errorCode(err), "InvalidAMIID.")
	if invalid || err == nil && len(images) == 0 {
		return types.Image{}, fmt.Errorf("%s has no image %s: set ec2.ami to an id of that region", c.region, ami)
	}
	if err != nil {
		return types.Image{}, err
	}
	return slices.MaxFunc(images, func(a, b types.Image) int {
		return strings.Compare(aws.ToString(a.CreationDate), aws.ToString(b.CreationDate))
	}), nil
}

func imageKindFor(info types.InstanceTypeInfo) string {
	switch {
	case info.NeuronInfo != nil && len(info.NeuronInfo.NeuronDevices) > 0:
		return "neuron"
	case info.GpuInfo != nil && len(info.GpuInfo.Gpus) > 0:
		return "gpu"
	}
	return "cpu"
}

// mappedImage looks a kind of image up in the file that ec2.ami_mapping names.
func mappedImage(path, region, kind string) (string, error) {
	documents, err := yamlfile.Read(path)
	if err != nil {
		return "", err
	}
	for _, d := range documents {
		if n := yamlfile.Get(d, region, kind); n != nil && strings.HasPrefix(n.Value, "ami-") {
			return n.Value, nil
		}
	}
	return "", fmt.Errorf("%s has no %s image for %s", path, kind, region)
}

// defaultUser returns the account that an image lets in.
func defaultUser(image types.Image) string {
	name := strings.ToLower(aws.ToString(image.Name))
	switch {
	case strings.Contains(name, "ubuntu"):
		return "ubuntu"
	case strings.Contains(name, "debian"):
		return "admin"
	case strings.Contains(name, "rocky"):
		return "rocky"
	}
	return "ec2-user"
}

// blockDevices returns the plan's volume, followed by the image's other volumes.
// Those are made to end with the instance, which an image need not ask for.
func blockDevices(ebs plan.EBS, image types.Image) ([]types.BlockDeviceMapping, error) {
	root := aws.ToString(image.RootDeviceName)
	device := cmp.Or(ebs.Device, root)
	if device == root && !ebs.Boots() {
		return nil, fmt.Errorf("ec2.ebs.type: %s cannot be a root volume, which %s is", ebs.Type, device)
	}
	volume := &types.EbsBlockDevice{
		DeleteOnTermination: &ebs.DeleteOnTermination,
		VolumeType:          types.VolumeType(ebs.Type),
		VolumeSize:          nilIfZero(int32(ebs.SizeGiB)),
		Iops:                nilIfZero(int32(ebs.IOPS)),
		Throughput:          nilIfZero(int32(ebs.Throughput)),
	}
	mappings := []types.BlockDeviceMapping{{DeviceName: &device, Ebs: volume}}
	inImage := device == root
	for _, m := range image.BlockDeviceMappings {
		if m.Ebs == nil {
			continue
		}
		if aws.ToString(m.DeviceName) != device {
			mappings = append(mappings, types.BlockDeviceMapping{
				DeviceName: m.DeviceName,
				Ebs:        &types.EbsBlockDevice{DeleteOnTermination: new(true), VolumeSize: m.Ebs.VolumeSize},
			})
			continue
		}
		if err := checkVolume(ebs, m.Ebs); err != nil {
			return nil, err
		}
		inImage = true
		volume.VolumeSize = cmp.Or(volume.VolumeSize, m.Ebs.VolumeSize)
	}
	if !inImage && ebs.SizeGiB == 0 {
		return nil, fmt.Errorf("the image has no device %s, so it needs ec2.ebs.size_gib; its root is %s", device, root)
	}
	return mappings, nil
}

// checkVolume makes sure that the plan's settings can apply to the volume that the image has at that device.
func checkVolume(ebs plan.EBS, inImage *types.EbsBlockDevice) error {
	if ebs.SizeGiB != 0 && ebs.SizeGiB < int(aws.ToInt32(inImage.VolumeSize)) {
		return fmt.Errorf("ec2.ebs.size_gib is below the image's own %d", *inImage.VolumeSize)
	}
	keepsType := ebs.Type == "" && inImage.VolumeType != ""
	badIOPS := ebs.IOPS != 0 && !plan.TakesIOPS(string(inImage.VolumeType))
	badThroughput := ebs.Throughput != 0 && inImage.VolumeType != types.VolumeTypeGp3
	if keepsType && (badIOPS || badThroughput) {
		return fmt.Errorf("the image's volume is %s, which does not take that iops or throughput: "+
			"set ec2.ebs.type to gp3", inImage.VolumeType)
	}
	return nil
}
