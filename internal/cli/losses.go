package cli

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/cli/gather"
	"scalebridge.dev/scalebridge/internal/kube/optin"
)

// A loss is one kind of thing that ends with the server.
type loss struct {
	// heading says what ends, and what to do about it.
	heading string
	list    func(*uninstallOptions, context.Context) ([]string, error)

	entries []string
	err     error
}

// losses are read at their best: what cannot be listed keeps nobody from leaving.
func (o *uninstallOptions) losses(ctx context.Context) []loss {
	losses := []loss{
		{heading: "The next apply will reset these counts, which Scalebridge keeps today. Take the count out of each manifest, and apply that, before you remove the chart.", list: (*uninstallOptions).keptCounts},
		{heading: "These holds will end at once, or never begin. For a floor that must stay, raise the HPA's minReplicas first.", list: (*uninstallOptions).activeHolds},
		{heading: "These labels will do nothing. If " + optin.Knative.Key + " is among them, take it off first: only a running server restores retired Revisions.", list: (*uninstallOptions).labels},
	}
	for i := range losses {
		losses[i].entries, losses[i].err = losses[i].list(o, ctx)
	}
	return losses
}

func (o *uninstallOptions) printLosses(losses []loss) {
	listed := false
	for _, l := range losses {
		if len(l.entries) == 0 && l.err == nil {
			continue
		}
		listed = true
		fmt.Fprintln(o.Out, l.heading)
		for _, entry := range l.entries {
			fmt.Fprintln(o.Out, " ", printable(entry))
		}
		if l.err != nil {
			fmt.Fprintln(o.Out, "  could not look:", printable(l.err.Error()))
		}
	}
	switch {
	case o.dryRun != dryRunNone:
		fmt.Fprintln(o.Out, "Nothing was changed, since this is a dry run.")
	case listed:
		fmt.Fprintln(o.Out, "The chart can be removed once you have seen to the above.")
	default:
		fmt.Fprintln(o.Out, "The chart can now be removed, and every pod will keep running.")
	}
}

func (o *uninstallOptions) keptCounts(ctx context.Context) (entries []string, _ error) {
	gatherer, err := gather.New(o.config, gather.Scope{Progress: func(string) {}})
	if err != nil {
		return nil, err
	}
	all, err := gatherer.Facts(ctx)
	for _, facts := range all {
		if entry := diagnose.ResetOnceGone(facts); entry != "" {
			entries = append(entries, entry)
		}
	}
	return entries, err
}

func (o *uninstallOptions) activeHolds(ctx context.Context) (entries []string, _ error) {
	holds, err := gather.Holds(ctx, o.dynamic, metav1.NamespaceAll)
	for _, hold := range holds {
		entries = append(entries, "in "+hold.Namespace+", "+diagnose.DescribeHold(hold))
	}
	return entries, err
}

func (o *uninstallOptions) labels(ctx context.Context) (entries []string, _ error) {
	namespaces, err := gather.List[corev1.Namespace](ctx, o.namespaceResource())
	for _, namespace := range namespaces {
		var labels []string
		for _, label := range optin.All {
			if value := label.On(&namespace); value != "" {
				labels = append(labels, label.Key+"="+value)
			}
		}
		if len(labels) > 0 {
			entries = append(entries, "namespace/"+namespace.Name+" has "+strings.Join(labels, ", "))
		}
	}
	return entries, err
}
