package ec2

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/inferbench/inferbench/internal/plan"
)

// A network is where an instance may be launched.
type network struct {
	vpc     string
	subnets []types.Subnet // one for each zone, in the order to try them
	groups  []string       // the user's own
}

func (h *host) findNetwork(ctx context.Context, c *client) (network, error) {
	e := h.EC2
	n := network{vpc: e.VPC}
	for _, name := range e.SecurityGroups {
		if strings.HasPrefix(name, "sg-") {
			if err := n.addGroup(ctx, c, "group-id", name); err != nil {
				return n, err
			}
		}
	}
	if err := h.findSubnets(ctx, c, &n); err != nil {
		return n, err
	}
	// A group's name means something only within a VPC, so names are looked up once that is known.
	for _, name := range e.SecurityGroups {
		if !strings.HasPrefix(name, "sg-") {
			if err := n.addGroup(ctx, c, "group-name", name); err != nil {
				return n, err
			}
		}
	}
	return n, nil
}

// addGroup looks a security group up by its id or its name. Of several that "|" separates,
// it takes the first that exists.
func (n *network) addGroup(ctx context.Context, c *client, by, name string) error {
	first, others, _ := strings.Cut(name, "|") // no group's name can hold a "|"
	filters := []types.Filter{filter(by, first)}
	if n.vpc != "" {
		filters = append(filters, filter("vpc-id", n.vpc))
	}
	groups, err := c.groups(ctx, filters...)
	if err != nil {
		return err
	}
	if len(groups) == 0 && others != "" {
		return n.addGroup(ctx, c, by, others)
	}
	if len(groups) == 0 {
		return fmt.Errorf("%s has no security group %s", cmp.Or(n.vpc, c.region), name)
	}
	n.vpc = aws.ToString(groups[0].VpcId)
	n.groups = append(n.groups, aws.ToString(groups[0].GroupId))
	return nil
}

// findSubnets gives the network one subnet for each zone, and their VPC.
func (h *host) findSubnets(ctx context.Context, c *client, n *network) error {
	filters, wanted := h.subnetFilters(n.vpc)
	subnets, err := c.subnets(ctx, &sdk.DescribeSubnetsInput{Filters: filters})
	if err != nil {
		return err
	}
	if len(subnets) == 0 {
		return fmt.Errorf("%s has no %s", c.region, wanted)
	}
	// Where some subnets are public, an instance in one of the others would be out of reach.
	if slices.ContainsFunc(subnets, isPublic) {
		subnets = slices.DeleteFunc(subnets, func(s types.Subnet) bool { return !isPublic(s) })
	}
	slices.SortFunc(subnets, func(a, b types.Subnet) int {
		return cmp.Or(
			strings.Compare(zoneOf(a), zoneOf(b)),
			strings.Compare(aws.ToString(a.SubnetId), aws.ToString(b.SubnetId)),
		)
	})
	first := subnets[0]
	n.vpc = aws.ToString(first.VpcId)
	n.subnets = slices.CompactFunc(subnets, func(a, b types.Subnet) bool { return zoneOf(a) == zoneOf(b) })

	hasPublicAddress := isPublic(first) || h.EC2.PublicIP
	hasTunnel := h.SSH.Jump != "" || h.SSH.ProxyCommand != ""
	mayBeInside := h.EC2.SSHFrom != nil || h.EC2.SecurityGroups != nil
	if !hasPublicAddress && !hasTunnel && !mayBeInside {
		return fmt.Errorf("%s gives no public address: set ec2.public_ip, ssh.jump or ssh.proxy_command, "+
			"or from inside the network ec2.ssh_from", aws.ToString(first.SubnetId))
	}
	return nil
}

// subnetFilters returns the search for the plan's subnets, and words for what it wants, should nothing match.
func (h *host) subnetFilters(vpc string) (filters []types.Filter, wanted string) {
	wanted = "subnet"
	if h.EC2.Subnet != "" {
		filters = append(filters, filter("subnet-id", h.EC2.Subnet))
		wanted += " " + h.EC2.Subnet
	}
	if vpc != "" {
		filters = append(filters, filter("vpc-id", vpc))
		wanted += " in " + vpc
	}
	if h.EC2.Zone != "" {
		filters = append(filters, filter("availability-zone", h.EC2.Zone))
		wanted += " in " + h.EC2.Zone
	}
	if h.EC2.Subnet == "" && vpc == "" {
		filters = append(filters, filter("default-for-az", "true"))
		wanted = "default " + wanted + ": set ec2.subnet_id or ec2.vpc_id"
	}
	return filters, wanted
}

func isPublic(s types.Subnet) bool { return aws.ToBool(s.MapPublicIpOnLaunch) }

func zoneOf(s types.Subnet) string { return aws.ToString(s.AvailabilityZone) }

// sshRanges returns the addresses that our own security group opens SSH to.
func (h *host) sshRanges(ctx context.Context) ([]netip.Prefix, error) {
	if h.EC2.SecurityGroups != nil || slices.Contains(h.EC2.SSHFrom, plan.NoRange) {
		return nil, nil
	}
	texts := h.EC2.SSHFrom
	if len(texts) == 0 {
		address, err := h.ownAddress(ctx)
		if err != nil {
			return nil, fmt.Errorf("find this machine's public address: %w; set ec2.ssh_from", err)
		}
		texts = plan.List{address.String()}
	}
	var ranges []netip.Prefix
	for _, text := range texts {
		r, err := plan.ParseRange(text)
		if err != nil {
			return nil, err
		}
		ranges = append(ranges, r)
	}
	return ranges, nil
}

// ownAddress asks a web service for this machine's public address.
func ownAddress(ctx context.Context) (netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	url := cmp.Or(os.Getenv("INFERBENCH_ADDRESS_URL"), "https://checkip.amazonaws.com")
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return netip.Addr{}, err
	}
	req.Close = true
	// SSH does not go through HTTPS_PROXY, so the proxy's address would be the wrong one.
	direct := &http.Client{Transport: &http.Transport{}}
	resp, err := direct.Do(req)
	if err != nil {
		return netip.Addr{}, err
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 100))
	// Only a single address is accepted, since a range could open SSH to the world.
	address, err := netip.ParseAddr(strings.TrimSpace(string(body)))
	if err != nil || resp.StatusCode != http.StatusOK {
		return address, fmt.Errorf("%s answered %s, with no address", plan.PublicURL(url), resp.Status)
	}
	return address, nil
}
