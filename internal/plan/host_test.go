package plan

import (
	"fmt"
	"strings"
	"testing"
)

func TestSSHAndEC2Hosts(t *testing.T) {
	const typed = "instance_type: g5.xlarge, "
	for hosts, want := range map[string]string{
		"{ec2: {instance_type: [g5.xlarge, g6.xlarge]}}":          "[g5.xlarge g6.xlarge]",
		"{name: a, ec2: {instance_type: [g5.xlarge, g6.xlarge]}}": "[a-g5.xlarge a-g6.xlarge]",
		"{name: a, ec2: {instance_type: [g5.xlarge]}}":            "[a]",
		"{name: a, ssh: {address: [x, y]}}":                       "[a-x a-y]",
		"{ec2: {instance_id: i-0a}}":                              "[i-0a]",

		"{ec2: {" + typed + "ebs: {type: gp2, iops: 3000}}}":                  "is only for gp3, io1 and io2",
		"{ec2: {" + typed + "ebs: {type: io2, iops: 3000, throughput: 200}}}": "is only for gp3",
		"{ec2: {" + typed + "ebs: {type: io1}}}":                              "io1 needs ec2.ebs.iops",
		"{ec2: {" + typed + "ebs: {type: st1}}}":                              "cannot be a root volume",

		"{ec2: {}}":                  "give a type to launch",
		"{ec2: {instance_type: g5}}": "is not like g6e.xlarge",
		"{ec2: {instance_id: i-0a, ebs: {size_gib: 9}}}":              "cannot go with instance_id",
		"{ec2: {" + typed + "ssh_from: home}}":                        "is not an address or a range",
		"{ec2: {" + typed + "ssh_from: none}}":                        "needs ssh.proxy_command",
		"{ec2: {" + typed + "ssh_from: ['::1'], security_groups: g}}": "cannot go with security_groups",
		"{ec2: {" + typed + "tags: {'inferbench:keep': true}}}":       "reserved name",
		"{ec2: {" + typed + "}, ssh: {identity_file: k}}":             "needs ec2.key_name",
		"{ec2: {" + typed + "}, ssh: {jump: gate}}":                   "needs ec2.ssh_from",
		"{ssh: {address: x, jump: y, proxy_command: z}}":              "cannot go with proxy_command",
	} {
		cells, err := cellsOf("server: {engine: sim}\nhosts: " + hosts)
		var names []string
		for _, c := range cells {
			names = append(names, c.Host.Name)
		}
		got := fmt.Sprint(names, err)
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", hosts, got, want)
		}
	}
}

func TestKubernetesHostNames(t *testing.T) {
	for text, want := range map[string]string{
		"hosts: {kubernetes: }\nserver: {url: x}":                                      "[kubernetes]",
		"hosts: {name: a, kubernetes: {gpus: [1, 2]}}\nserver: {engine: sim}":          "[a-1gpu a-2gpu]",
		"hosts: {kubernetes: {gpus: 1}}\nserver: {engine: sim, image: [r/a:1, r/b:2]}": "[a:1 b:2]",
	} {
		var names []string
		for _, c := range mustExpand(t, mustRead(t, text)) {
			names = append(names, c.Host.Name)
		}
		if fmt.Sprint(names) != want {
			t.Errorf("%s\ngave %s, want %s", text, names, want)
		}
	}
}
