package kube

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
)

const accessReviews = "selfsubjectaccessreviews"

type permission struct{ verb, group, resource, subresource string }

func (p permission) String() string {
	if p.subresource == "" {
		return p.verb + " " + p.resource
	}
	return p.verb + " " + p.resource + "/" + p.subresource
}

// requiredPermissions is what deploy/rbac.yaml grants, less what a run can do without. All are checked before
// anything is made: a Job that we could make and not delete would hold its GPUs until its deadline.
var requiredPermissions = []permission{
	{verb: "create", group: "batch", resource: "jobs"},
	{verb: "get", group: "batch", resource: "jobs"},
	{verb: "delete", group: "batch", resource: "jobs"},
	{verb: "get", resource: "pods"},
	{verb: "list", resource: "pods"},
	{verb: "create", resource: "pods", subresource: "exec"},
	{verb: "list", resource: "events"},
}

func (c *client) checkPermissions(ctx context.Context) error {
	var missing []string
	var firstReason string
	for _, p := range requiredPermissions {
		status, err := c.reviewAccess(ctx, p)
		if err != nil {
			return err
		}
		if !status.Allowed {
			missing = append(missing, p.String())
			firstReason = cmp.Or(firstReason, status.Reason)
		}
	}
	if missing == nil {
		return nil
	}
	return fmt.Errorf("in the namespace %s you may not %s\nThe role that it takes is in deploy/rbac.yaml",
		c.Namespace, joinMessage(strings.Join(missing, ", "), firstReason))
}

type accessStatus struct {
	Allowed bool
	Reason  string
}

// reviewAccess asks the cluster whether we have a permission in the client's namespace.
func (c *client) reviewAccess(ctx context.Context, p permission) (accessStatus, error) {
	question := object{
		"apiVersion": "authorization.k8s.io/v1",
		"kind":       "SelfSubjectAccessReview",
		"spec": object{"resourceAttributes": object{
			"namespace":   c.Namespace,
			"verb":        p.verb,
			"group":       p.group,
			"resource":    p.resource,
			"subresource": p.subresource,
		}},
	}
	var review struct{ Status accessStatus }
	err := c.call(ctx, http.MethodPost, c.inNamespace("").url(nil, accessReviews), question, &review)
	return review.Status, err
}
