package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	xterm "golang.org/x/term"

	"github.com/inferbench/inferbench/internal/compat/orchestrator"
	"github.com/inferbench/inferbench/internal/fleet"
	"github.com/inferbench/inferbench/internal/fleet/ec2"
	"github.com/inferbench/inferbench/internal/fleet/kube"
	"github.com/inferbench/inferbench/internal/fleet/ssh"
	"github.com/inferbench/inferbench/internal/store"
	"github.com/inferbench/inferbench/internal/term"
)

// kinds are the remote hosts, by their keys in a plan.
var kinds = map[string]fleet.Kind{"ssh": ssh.New, "ec2": ec2.New, "kubernetes": kube.New}

// confirm shows what a run would launch, and asks whether to go on unless --yes has answered that.
func (a *app) confirm(ctx context.Context, yes bool) func(string) error {
	return func(offer string) error {
		fmt.Fprintln(a.log, term.Clean(offer))
		if yes {
			return nil
		}
		if !xterm.IsTerminal(int(os.Stdin.Fd())) {
			return errors.New("nothing was launched, since there is no terminal to ask at\nPass --yes")
		}
		fmt.Fprint(a.log, "Launch them? [y/N] ")
		answer := make(chan string, 1)
		go func() {
			line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
			answer <- strings.ToLower(strings.TrimSpace(line))
		}()
		select {
		case word := <-answer:
			if word == "y" || word == "yes" {
				return nil
			}
		case <-ctx.Done():
		}
		return errors.New("nothing was launched")
	}
}

type fleetOptions struct {
	regions, runs                  []string
	kubeconfig, context, namespace string
	json                           bool
}

// clouds returns those to look in. It puts a run's id in the place of each folder that names one,
// and adds the clusters that such a run has used.
func (o *fleetOptions) clouds() (fleet.Clouds, error) {
	clouds := fleet.Clouds{"ec2": ec2.Cloud(o.regions)}
	var clusters []fleet.Cloud
	for i, name := range o.runs {
		if _, err := os.Stat(name); err != nil {
			continue
		}
		id, leaseDirs := fleet.Recorded(name)
		if id == "" {
			id = storedRunID(name)
		}
		if id == "" {
			return nil, fmt.Errorf("--run: %s holds no run that can be read: give its id, as 'fleet ls' shows it", name)
		}
		o.runs[i] = id
		for _, dir := range leaseDirs {
			if cluster := kube.CloudOf(dir); cluster != nil && !slices.Contains(clusters, cluster) {
				clusters = append(clusters, cluster)
			}
		}
	}
	if clusters == nil || o.kubeconfig+o.context+o.namespace != "" {
		clouds["kubernetes"] = kube.Cloud(o.kubeconfig, o.context, o.namespace)
		return clouds, nil
	}
	for i, cluster := range clusters {
		clouds[fmt.Sprint("kubernetes ", i+1)] = cluster
	}
	return clouds, nil
}

// storedRunID returns the id in a run's results, or in the state of the orchestrator's script mode.
func storedRunID(dir string) string {
	if r, err := store.ReadResults(dir); err == nil {
		return r.Run.ID
	}
	return orchestrator.RunID(dir)
}

func (a *app) fleetCommand() *cobra.Command {
	var o fleetOptions
	cmd := &cobra.Command{
		Use:     "fleet",
		Short:   "See and end what runs have left in a cloud or cluster",
		Args:    cobra.NoArgs,
		Example: "  inferbench fleet ls\n  inferbench fleet reap",
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	flags := cmd.PersistentFlags()
	flags.StringSliceVar(&o.regions, "region", nil, "look only in these AWS `regions` (default: all that are enabled)")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "use this `file` in place of $KUBECONFIG or ~/.kube/config")
	flags.StringVar(&o.context, "context", "",
		"look in the cluster of this kubeconfig `context` (default: the current one)")
	flags.StringVar(&o.namespace, "namespace", "",
		"look only in this Kubernetes `namespace` (default: all, where that is allowed, else the context's)")
	flags.BoolVar(&o.json, "json", false, "print the resources as JSON")
	ls := &cobra.Command{
		Use:     "ls",
		Short:   "List everything that has inferbench's tags",
		Args:    cobra.NoArgs,
		Example: "  inferbench fleet ls --region us-east-1",
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.listFleet(cmd.Context(), o, false) },
	}
	reap := &cobra.Command{
		Use:     "reap",
		Short:   "End what is past its deadline, or belongs to the runs named",
		Args:    cobra.NoArgs,
		Example: "  inferbench fleet reap\n  inferbench fleet reap --run k3vq7ahd2x",
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.listFleet(cmd.Context(), o, true) },
	}
	reap.Flags().StringSliceVar(&o.runs, "run", nil,
		"end all of these `runs`, by id or folder, even what is kept or within its deadline, and nothing else")
	cmd.AddCommand(ls, reap)
	return cmd
}

// A fleetEntry is a resource as 'fleet ls' and 'fleet reap' print it.
type fleetEntry struct {
	fleet.Resource
	Ended bool `json:"ended"`
}

// listFleet lists the resources, and with reap first ends those that are due.
func (a *app) listFleet(ctx context.Context, o fleetOptions, reap bool) error {
	clouds, err := o.clouds()
	if err != nil {
		return err
	}
	now := time.Now()
	found, absent, err := clouds.List(ctx)
	if len(absent) == len(clouds) {
		return fmt.Errorf("there are no credentials for %s", strings.Join(absent, " or "))
	}
	if absent != nil {
		fmt.Fprintln(a.log, "Not looked at, for want of credentials:", strings.Join(absent, ", "))
	}
	isDue := func(r fleet.Resource) bool { return reap && r.Due(o.runs, now) }
	entries, endErr := endDueResources(ctx, clouds, found, isDue)
	err = errors.Join(err, endErr)

	switch {
	case o.json:
		encodeErr := store.EncodeJSON(a.out, map[string]any{"resources": entries})
		err = errors.Join(err, encodeErr)
	case len(entries) > 0:
		a.out.Table(fleetTable(entries, now))
	case err == nil:
		fmt.Fprintln(a.out, "Nothing of inferbench's is there.")
	}
	ended := 0
	for _, e := range entries {
		if e.Ended {
			ended++
		}
	}
	if reap && len(entries) > 0 {
		fmt.Fprintf(a.log, "Ended %d, and left %d.\n", ended, len(entries)-ended)
	}
	if err != nil {
		return exit{exitFailed, err}
	}
	if o.runs != nil && ended == 0 && len(entries) > 0 {
		return fmt.Errorf("--run: nothing there belongs to %s: give a run as it is listed, or its folder",
			strings.Join(o.runs, " or "))
	}
	return nil
}

// endDueResources ends what is due in each cloud, and returns an entry for every resource, due or not.
func endDueResources(
	ctx context.Context, clouds fleet.Clouds, found map[string][]fleet.Resource, isDue func(fleet.Resource) bool,
) ([]fleetEntry, error) {
	entries := []fleetEntry{} // JSON shows a nil list as null
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(found)) {
		due := slices.DeleteFunc(slices.Clone(found[name]), func(r fleet.Resource) bool { return !isDue(r) })
		var err error
		if len(due) > 0 {
			err = clouds[name].End(ctx, due)
		}
		for _, r := range found[name] {
			entries = append(entries, fleetEntry{Resource: r, Ended: err == nil && isDue(r)})
		}
		errs = append(errs, err)
	}
	return entries, errors.Join(errs...)
}

func fleetTable(entries []fleetEntry, now time.Time) []term.Column {
	var columns []term.Column
	for _, title := range []string{"run", "host", "kind", "id", "where", "about", "status"} {
		columns = append(columns, term.Column{Title: title, Left: true})
	}
	for _, e := range entries {
		row := []string{e.Run, e.Host, e.Kind, e.ID, e.Where, e.About, e.status(now)}
		for i, text := range row {
			columns[i].Rows = append(columns[i].Rows, term.Text{Value: text})
		}
	}
	return columns
}

func (e fleetEntry) status(now time.Time) string {
	switch {
	case e.Ended:
		return "ended"
	case e.Kept:
		return "kept"
	case e.Due(nil, now):
		return "past its deadline"
	}
	return "within its deadline, " + e.Expires.Local().Format("2006-01-02 15:04 MST")
}
