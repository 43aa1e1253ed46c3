package plan

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"time"
)

// Kubernetes describes the Job that a host's cells run in.
type Kubernetes struct {
	Group
	Kubeconfig string `key:"kubeconfig" is:"path" help:"a file to use in place of $KUBECONFIG, ~/.kube/config or a pod's own credentials"`
	Context    string `key:"context" help:"default: the kubeconfig's current one"`
	Namespace  string `key:"namespace" help:"default: that of the context"`

	Image           string `key:"image" help:"the pod's image (default: the server's, else inferbench_image, else bootstrap_image)"`
	InferbenchImage string `key:"inferbench_image" help:"an image of this version of inferbench, to take the binary from (default: upload this one)"`
	BootstrapImage  string `key:"bootstrap_image" default:"docker.io/library/alpine:3.22" help:"a small image with a shell, through which the binary is uploaded"`
	PullSecrets     List   `key:"image_pull_secrets" help:"the Secrets that private images are pulled with"`

	GPUs         int     `key:"gpus" max:"4096" is:"axis,naming" help:"how many GPUs the pod asks for"`
	GPUResource  string  `key:"gpu_resource" default:"nvidia.com/gpu" help:"the name that the cluster gives its GPUs"`
	Resources    Object  `key:"resources" help:"the container's requests and limits"`
	NodeSelector Object  `key:"node_selector" help:"the labels that a node must have"`
	Labels       Object  `key:"labels" help:"more labels for the Job and its pods, such as the queue of Kueue"`
	Tolerations  Objects `key:"tolerations" help:"as in a pod's spec"`

	Volumes        Objects `key:"volumes" help:"as in a pod's spec, each with a mountPath, and perhaps a subPath or readOnly"`
	Secrets        List    `key:"secrets" help:"Secrets whose keys become environment variables"`
	ServiceAccount string  `key:"service_account" help:"the pod's (default: the namespace's default, without its token)"`
	PodTemplate    Object  `key:"pod_template" help:"a patch of the pod's metadata and spec, for everything else"`

	PendingTimeout time.Duration `key:"pending_timeout" default:"30s" help:"how long a pod may fail to be made, scheduled, mounted or pulled"`
}

// A Pod is what a managed server must know of the pod that it starts in.
type Pod struct {
	// InImage says that the server's image is the pod's, so that it starts as a plain process.
	InImage bool
	GPUs    int
}

var namespaceName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)

func (c *Cell) resolveKubernetes() *keyError {
	if err := c.checkKubernetes(); err != nil {
		return err
	}
	k, s := &c.Host.Kubernetes, &c.Server
	if s.Managed() {
		s.Pod = Pod{InImage: s.Image != "", GPUs: k.GPUs}
	}
	k.Image = cmp.Or(k.Image, s.Image)

	// Each image and each GPU count is a pod, and so a host, of its own.
	if c.Host.Name == "" {
		c.Host.Name = path.Base(cmp.Or(s.Image, "kubernetes"))
	}
	c.nameHost(fmt.Sprintf("%dgpu", k.GPUs))
	return nil
}

func (c *Cell) checkKubernetes() *keyError {
	k, s := c.Host.Kubernetes, c.Server
	if err := c.check(
		never("is for Docker, and a pod has none: use kubernetes.volumes or pod_template", "docker_args"),
		onlyIf(s.Engine != "" || s.Command != "",
			"needs engine or command in a pod, where the image's own entrypoint is not run", "image"),
		onlyIf(s.Image == "", "cannot go with the server's image, which is the pod's", "kubernetes.image"),
		onlyIf(k.InferbenchImage == "",
			"cannot go with inferbench_image, which needs no upload", "kubernetes.bootstrap_image"),
	); err != nil {
		return err
	}
	mayHaveEngine := s.Image != "" || k.Image != "" || s.Program != "" || c.Host.Setup != nil || k.PodTemplate != nil
	switch {
	case k.Namespace != "" && !namespaceName.MatchString(k.Namespace):
		return invalid("kubernetes.namespace", "%q is not a name of lower-case letters, digits and dashes", k.Namespace)
	case k.GPUs > 0 && int(s.TensorParallel) > k.GPUs:
		return invalid("tensor_parallel", "is %d, and the pod asks for %d GPUs", s.TensorParallel, k.GPUs)
	case s.realEngine() && !mayHaveEngine:
		return invalid("image", "missing: a pod needs an image that has %s", s.Engine)
	}
	for _, volume := range k.Volumes {
		mountPath, _ := volume["mountPath"].(string)
		if !path.IsAbs(mountPath) {
			return invalid("kubernetes.volumes", "each needs a mountPath, such as /models")
		}
	}
	return nil
}
