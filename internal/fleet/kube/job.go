package kube

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/fleet/agent"
	"github.com/inferbench/inferbench/internal/plan"
)

const (
	labelManager      = "app.kubernetes.io/managed-by"
	labelRun          = "inferbench/run"
	labelLease        = "inferbench/lease"
	labelArchitecture = "kubernetes.io/arch"
	// These are annotations, since a label's value may hold only a few kinds of character.
	annotationHost    = "inferbench/host"
	annotationExpires = "inferbench/expires"
	annotationIndex   = "batch.kubernetes.io/job-completion-index"
)

// The containers, and the folders that they can write to whichever user they run as.
const (
	mainContainer = "inferbench"
	initContainer = "bootstrap"

	binDir      = "/inferbench/bin"
	binary      = binDir + "/inferbench"
	arrivedFlag = binDir + "/arrived"
	workDir     = "/inferbench/work"
	homeDir     = "/inferbench/home"
	tempDir     = "/var/tmp"
)

// timeToLive is how long a Job that has ended stays, with the reason, if nobody deletes it.
const timeToLive = 10 * time.Minute

// awaitUpload is a script that waits $2 seconds for the file $1. It gives up, so that an operator
// who dies before the upload does not hold GPUs until the deadline.
const awaitUpload = `trap 'exit 143' TERM; n=0; until [ -e "$1" ]; do
[ $((n += 1)) -lt $(($2 * 5)) ] || { echo "inferbench was never uploaded"; exit 1; }; sleep 0.2; done`

func jobName(lease string) string { return "inferbench-" + lease }

func seconds(d time.Duration) int { return max(1, int(math.Ceil(d.Seconds()))) }

// job returns the lease's Job. No pod of it is ever started again, since its work or its load would be done twice.
func (h *host) job(l *fleet.Lease) object {
	labels := mergeObjects(asLabels(h.Labels), object{labelManager: "inferbench", labelRun: l.Run, labelLease: l.ID})
	annotations := object{annotationHost: l.Host, annotationExpires: l.Deadline.UTC().Format(time.RFC3339)}
	template := merge(h.template(l), object(h.PodTemplate))
	// The user's patch must not change what ends the pod, or what finds it again.
	template = merge(template, object{
		"metadata": object{"labels": labels, "annotations": annotations},
		"spec":     object{"restartPolicy": "Never"},
	})
	spec := object{
		"template":                template,
		"activeDeadlineSeconds":   seconds(time.Until(l.Deadline)),
		"ttlSecondsAfterFinished": seconds(timeToLive),
	}
	if l.Shards > 0 {
		spec["completionMode"] = "Indexed"
		spec["completions"] = l.Shards
		spec["parallelism"] = l.Shards
		spec["backoffLimitPerIndex"] = 0
	} else {
		spec["backoffLimit"] = 0
	}
	return object{
		"apiVersion": "batch/v1",
		"kind":       "Job",
		"metadata":   object{"name": jobName(l.ID), "labels": labels, "annotations": annotations},
		"spec":       spec,
	}
}

func (h *host) template(l *fleet.Lease) object {
	volumes, mounts := h.volumes()
	pullSecrets := listOf(h.PullSecrets, func(name string) any { return object{"name": name} })
	spec := object{
		"initContainers":                []any{h.bootstrap(l)},
		"containers":                    []any{h.container(l, mounts)},
		"volumes":                       volumes,
		"nodeSelector":                  h.nodeSelector(),
		"tolerations":                   h.tolerations(),
		"imagePullSecrets":              pullSecrets,
		"terminationGracePeriodSeconds": 5,
		// A Service called vllm would set VLLM_PORT, which vLLM takes for its own setting.
		"enableServiceLinks": false,
	}
	if l.Shards > 1 {
		spec["topologySpreadConstraints"] = spreadOverNodes(l)
	}
	if h.ServiceAccount != "" {
		spec["serviceAccountName"] = h.ServiceAccount
	} else {
		spec["automountServiceAccountToken"] = false
	}
	noEviction := object{
		"cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
		"karpenter.sh/do-not-disrupt":                    "true",
	}
	return object{"metadata": object{"annotations": noEviction}, "spec": spec}
}

// restricted is a security context that meets the strictest of the Pod Security Standards.
var restricted = object{
	"runAsNonRoot":             true,
	"runAsUser":                65532,
	"runAsGroup":               65532,
	"allowPrivilegeEscalation": false,
	"capabilities":             object{"drop": []any{"ALL"}},
	"seccompProfile":           object{"type": "RuntimeDefault"},
}

// bootstrap returns the container that leaves our binary in binDir.
func (h *host) bootstrap(l *fleet.Lease) object {
	c := object{
		"name":                     initContainer,
		"image":                    cmp.Or(h.InferbenchImage, h.BootstrapImage),
		"securityContext":          restricted,
		"volumeMounts":             []any{object{"name": "inferbench-bin", "mountPath": binDir}},
		"terminationMessagePolicy": "FallbackToLogsOnError",
		// A quota wants every container to name its resources, and those of an init container cost nothing more.
		"resources": h.resources(l),
	}
	if h.uploads() {
		timeout := seconds(max(l.CollectWithin, 10*time.Minute))
		c["command"] = []any{"sh", "-c", awaitUpload, "sh", arrivedFlag, strconv.Itoa(timeout)}
	} else {
		c["args"] = []any{agent.Word, "copy", binDir}
	}
	return c
}

// container returns the main container, in which the agent waits for work.
func (h *host) container(l *fleet.Lease, mounts []any) object {
	limit := fmt.Sprint(seconds(time.Until(l.Deadline)), "s")
	command := []any{binary, agent.Word, "wait", workDir, limit, l.Flags().Finished, l.CollectWithin.String()}
	env := []any{object{"name": "HOME", "value": homeDir}, object{"name": "TMPDIR", "value": tempDir}}
	secrets := listOf(h.Secrets, func(name string) any { return object{"secretRef": object{"name": name}} })
	c := object{
		"name":                     mainContainer,
		"image":                    cmp.Or(h.Image, h.InferbenchImage, h.BootstrapImage),
		"command":                  command,
		"env":                      env,
		"envFrom":                  secrets,
		"volumeMounts":             mounts,
		"resources":                h.resources(l),
		"terminationMessagePolicy": "FallbackToLogsOnError",
	}
	if h.GPUs > 0 {
		c["resources"] = merge(c["resources"], object{"limits": object{h.GPUResource: h.GPUs}})
	}
	if h.Image == "" { // an engine's image runs as the user that it was built for
		c["securityContext"] = restricted
	}
	return c
}

// volumes returns the user's volumes, and ours at each of our folders where the user has mounted none.
func (h *host) volumes() (volumes, mounts []any) {
	all := slices.Clone(h.Volumes)
	for _, ours := range []struct{ name, path, medium string }{
		{"bin", binDir, ""},
		{"work", workDir, ""},
		{"home", homeDir, ""},
		{"tmp", tempDir, ""},
		{"shm", "/dev/shm", "Memory"}, // PyTorch needs more than a container's 64 MB
	} {
		if !slices.ContainsFunc(h.Volumes, func(v plan.Object) bool { return v["mountPath"] == ours.path }) {
			all = append(all, plan.Object{
				"name":      "inferbench-" + ours.name,
				"mountPath": ours.path,
				"emptyDir":  object{"medium": ours.medium},
			})
		}
	}
	for i, given := range all {
		volume := mergeObjects(object{"name": fmt.Sprint("volume-", i+1)}, object(given))
		mount := object{"name": volume["name"]}
		for _, key := range []string{"mountPath", "subPath", "readOnly"} {
			if value, ok := volume[key]; ok {
				mount[key] = value
				delete(volume, key)
			}
		}
		volumes = append(volumes, volume)
		mounts = append(mounts, mount)
	}
	return volumes, mounts
}

func (h *host) nodeSelector() object {
	selector := object{"kubernetes.io/os": "linux"}
	if h.uploads() {
		selector[labelArchitecture] = h.architecture()
	}
	return mergeObjects(selector, asLabels(h.NodeSelector))
}

// asLabels makes a string of each value, since YAML reads true and 80 as other types.
func asLabels(given plan.Object) object {
	labels := object{}
	for label, value := range given {
		labels[label] = plan.Format(value)
	}
	return labels
}

// spreadOverNodes prefers a node for each shard, so that they do not share one network card while others idle.
func spreadOverNodes(l *fleet.Lease) []any {
	return []any{object{
		"maxSkew":           1,
		"topologyKey":       "kubernetes.io/hostname",
		"whenUnsatisfiable": "ScheduleAnyway",
		"labelSelector":     object{"matchLabels": object{labelLease: l.ID}},
	}}
}

// shardCPU is what a shard asks for unless the user says. A pod that asks for none is starved first on a busy node.
const shardCPU = "200m"

func (h *host) resources(l *fleet.Lease) any {
	namesCPU := func(part string) bool {
		amounts, _ := h.Resources[part].(map[string]any)
		return amounts["cpu"] != nil
	}
	if l.Shards == 0 || namesCPU("requests") || namesCPU("limits") { // a limit alone is also the request
		return object(h.Resources)
	}
	return merge(object(h.Resources), object{"requests": object{"cpu": shardCPU}})
}

func (h *host) tolerations() []any {
	all := listOf(h.Tolerations, func(t plan.Object) any { return object(t) })
	if h.GPUs > 0 { // GPU nodes are commonly tainted with the resource's name
		all = append(all, object{"key": h.GPUResource, "operator": "Exists", "effect": "NoSchedule"})
	}
	return all
}

// listOf converts items to a list of the type that merge knows.
func listOf[T any](items []T, convert func(T) any) []any {
	var converted []any
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}
