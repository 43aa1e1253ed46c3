package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/store"
)

// endTimeout allows for a node that has died, whose pods go only once Kubernetes has given it up.
const endTimeout = 10 * time.Minute

type cloud struct {
	scope
	kubeconfig string
}

// Cloud finds our Jobs in a context's cluster.
// With no namespace it looks in all of them, or if that is forbidden, in the context's own.
func Cloud(kubeconfig, context, namespace string) fleet.Cloud {
	return cloud{scope{Context: context, Namespace: namespace}, kubeconfig}
}

// CloudOf returns the place where the lease in that folder asked for its Job, or nil if it asked for none.
func CloudOf(leaseDir string) fleet.Cloud {
	var j journal
	if err := store.ReadJSON(filepath.Join(leaseDir, journalFile), &j); err != nil {
		return nil
	}
	return cloud{j.scope, j.Kubeconfig}
}

func (cl cloud) List(ctx context.Context) ([]fleet.Resource, error) {
	c, err := connect(cl.kubeconfig, cl.scope)
	if err != nil {
		return nil, err
	}
	defer c.http.CloseIdleConnections()
	var jobs struct{ Items []job }
	query := url.Values{"labelSelector": {labelManager + "=inferbench," + labelRun + "," + labelLease}}
	err = c.call(ctx, http.MethodGet, c.inNamespace(cl.Namespace).url(query, "jobs"), nil, &jobs)
	if apierrors.IsForbidden(err) && cl.Namespace == "" {
		err = c.call(ctx, http.MethodGet, c.url(query, "jobs"), nil, &jobs)
	}
	var found []fleet.Resource
	for _, j := range jobs.Items {
		// What is found may be deleted, and a copy of our Job under another name is somebody's own.
		if j.Name == jobName(j.Labels[labelLease]) {
			found = append(found, j.resource())
		}
	}
	return found, err
}

func (j *job) resource() fleet.Resource {
	// Without a date, it is reaped only if it is named.
	expires, _ := time.Parse(time.RFC3339, j.Annotations[annotationExpires])
	about := fmt.Sprintf("pods: %d active, %d ended", j.Status.Active, j.Status.Succeeded+j.Status.Failed)
	if j.DeletionTimestamp != nil {
		about = "being deleted"
	}
	return fleet.Resource{
		Kind:    "job",
		ID:      j.Name,
		Where:   j.Namespace,
		About:   about,
		Run:     j.Labels[labelRun],
		Host:    j.Annotations[annotationHost],
		Expires: expires,
	}
}

func (cl cloud) End(ctx context.Context, resources []fleet.Resource) error {
	c, err := connect(cl.kubeconfig, cl.scope)
	if err != nil {
		return err
	}
	defer c.http.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, endTimeout)
	defer cancel()
	// All are deleted before any is waited for, so that one that is stuck does not keep the others alive.
	errs := make([]error, len(resources))
	for i, r := range resources {
		_, errs[i] = c.inNamespace(r.Where).delete(ctx, "jobs", r.ID)
	}
	for i, r := range resources {
		if errs[i] == nil {
			lease := strings.TrimPrefix(r.ID, jobName(""))
			errs[i] = c.inNamespace(r.Where).awaitEnd(ctx, lease)
		}
	}
	return errors.Join(errs...)
}
