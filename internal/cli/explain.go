package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/cli/gather"
	"scalebridge.dev/scalebridge/internal/knative/serving"
)

// survey is what the commands share that only look at HPAs.
type survey struct {
	*environment
	allNamespaces bool
	output        outputFormat
	*clients
	gatherer *gather.Gatherer
}

// gather reads one HPA or, without a name, all. It tells a person if there is none.
func (s *survey) gather(ctx context.Context, name string) ([]*diagnose.Facts, error) {
	facts, err := s.read(ctx, name)
	if err == nil && len(facts) == 0 && s.output == formatText {
		where := " in namespace " + s.namespace
		if s.allNamespaces {
			where = ""
		}
		fmt.Fprintf(s.ErrOut, "No HPAs found%s.\n", where)
	}
	return facts, err
}

func (s *survey) read(ctx context.Context, name string) (facts []*diagnose.Facts, err error) {
	if s.clients, err = s.connect(); err != nil {
		return nil, err
	}
	if s.allNamespaces {
		s.namespace = metav1.NamespaceAll
	}
	progress := newProgress(s.ErrOut)
	defer progress.clear()
	if s.gatherer, err = gather.New(s.config, gather.Scope{Namespace: s.namespace, Name: name, Progress: progress.show}); err != nil {
		return nil, err
	}
	return s.gatherer.Facts(ctx)
}

type explainOptions struct{ survey }

func newExplainCommand(env *environment) *cobra.Command {
	o := &explainOptions{survey{environment: env}}
	cmd := &cobra.Command{
		Use:   "explain [NAME | TYPE/NAME] [-n NAMESPACE | -A]",
		Short: "Say why an HPA is not scaling, and how to mend it",
		Long: `Say why a HorizontalPodAutoscaler is not scaling, and how to mend it. It works on any cluster,
with or without the Scalebridge server, and changes nothing.

It walks the chain that the HPA depends on: reference, discovery, scale, selector, pods, requests,
metrics, arithmetic, bounds, guard, scale-in, writers and holds, and marks the first link that is broken.

A bare NAME is an HPA's. Given a workload, a ScaleTarget, a ScaleGroup, a ScaledObject or a Knative
Revision, it explains whatever scales that, or why nothing does. Without a name, it also reports the
superseded Revisions that fail, and the ScaleTargets through which a decrease can lose data.

It exits with 0 if all is well, 1 if there are findings, and 2 if it could not look.`,
		Example: `  # One HPA
  kubectl scalebridge explain hpa/web -n shop

  # Whatever scales a workload
  kubectl scalebridge explain deployment/web -n shop

  # A table of the whole cluster
  kubectl scalebridge explain -A

  # The same, for a script
  kubectl scalebridge explain -A -o json`,
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: env.completeFrom((*clients).hpaResource, "hpa/"),
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), args) },
	}
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Check every HPA in the cluster, and print a table.")
	o.output.addFlag(cmd)
	return cmd
}

func (o *explainOptions) run(ctx context.Context, args []string) error {
	if len(args) == 1 && (args[0] == "hpa" || args[0] == "hpas") {
		args = nil
	}
	resource, name, ok := objectArg(args, "hpa")
	var reports []diagnose.Report
	var err error
	switch {
	case len(args) > 0 && !ok:
		return fmt.Errorf("%q is not one object; write hpa/NAME or TYPE/NAME", strings.Join(args, " "))
	case name != "" && o.allNamespaces:
		return errors.New("an object cannot be found by name across all namespaces; use -n NAMESPACE")
	case namesHPAs(resource):
		reports, err = o.judgeHPAs(ctx, name)
	default:
		reports, err = o.judgeObject(ctx, resource, name)
	}
	if err != nil {
		return err
	}

	switch {
	case o.output != formatText && name != "" && len(reports) == 1:
		err = o.output.print(o.Out, reports[0])
	case o.output != formatText:
		err = o.output.print(o.Out, map[string][]diagnose.Report{"items": reports})
	case len(reports) == 0:
	case o.allNamespaces:
		err = printTable(o.Out, reports)
	default:
		err = printTrees(o.Out, reports)
	}
	if err != nil {
		return err
	}
	return verdict(reports)
}

func judgeAll(facts []*diagnose.Facts) []diagnose.Report {
	reports := make([]diagnose.Report, len(facts))
	for i := range facts {
		reports[i] = diagnose.Judge(facts[i])
	}
	return reports
}

// judgeHPAs judges one HPA or, without a name, all.
func (o *explainOptions) judgeHPAs(ctx context.Context, name string) ([]diagnose.Report, error) {
	facts, err := o.gather(ctx, name)
	// An HPA may be missing because KEDA could not make it.
	if missing := name != "" && apierrors.IsNotFound(err); err != nil && !missing {
		return nil, err
	}
	reports := diagnose.JudgeScalers(judgeAll(facts), gather.Scalers(ctx, o.dynamic, o.gatherer.Scope))
	if name != "" && len(reports) == 0 {
		return nil, err
	}
	if name == "" || slices.ContainsFunc(facts, func(f *diagnose.Facts) bool { return f.Bridged != nil }) {
		reports = diagnose.JudgeScaleDowns(reports, o.gatherer.UnsafeTargets(ctx), func(types.UID) bool { return name == "" })
	}
	if name != "" {
		return reports, nil
	}
	revisions, err := o.gatherer.Revisions(ctx, func(revision *unstructured.Unstructured) bool {
		return serving.InReserve(revision) && !diagnose.HasHPA(revision, facts)
	})
	for _, revision := range revisions {
		if len(revision.Failing()) > 0 {
			reports = append(reports, diagnose.JudgeRevision(revision))
		}
	}
	return reports, err
}

// judgeObject judges whatever scales an object, and returns at least one report.
func (o *explainOptions) judgeObject(ctx context.Context, resource, name string) ([]diagnose.Report, error) {
	all, err := o.read(ctx, "")
	if err != nil {
		return nil, err
	}
	object, err := o.readObject(ctx, resource, name)
	if err != nil {
		return nil, err
	}
	facts := object.Autoscalers(all)
	scalers := slices.DeleteFunc(gather.Scalers(ctx, o.dynamic, o.gatherer.Scope), func(s *diagnose.ScaledObject) bool { return !object.Includes(s.UID) })
	reports := diagnose.JudgeScalers(judgeAll(facts), scalers)
	revisions, err := o.gatherer.Revisions(ctx, func(revision *unstructured.Unstructured) bool {
		related := object.IsOf(revision) || object.Has(revision)
		return related && !diagnose.HasHPA(revision, all)
	})
	for _, revision := range revisions {
		// A Service keeps up to a thousand revisions at rest.
		if object.IsOf(revision.Object) || !serving.InReserve(revision.Object) || len(revision.Failing()) > 0 {
			reports = append(reports, diagnose.JudgeRevision(revision))
		}
	}
	switch {
	case err != nil:
		return nil, err
	case len(reports) > 0:
	case object.Err != nil:
		return nil, object.Err
	default:
		reports = []diagnose.Report{diagnose.JudgeUnscaled(object)}
	}
	return diagnose.JudgeScaleDowns(reports, o.gatherer.UnsafeTargets(ctx), object.Includes), nil
}

func (o *explainOptions) readObject(ctx context.Context, resource, name string) (*diagnose.Object, error) {
	mapper, err := o.flags.ToRESTMapper()
	if err != nil {
		return nil, err
	}
	served, err := resolveKind(mapper, resource)
	if err == nil {
		return o.gatherer.Object(ctx, served.GroupVersionKind.GroupKind(), name)
	}
	// An HPA may name the kind all the same, and its report says why that is not served.
	kind, _, _ := strings.Cut(resource, ".")
	return &diagnose.Object{Relative: diagnose.Relative{Ref: metav1.OwnerReference{Kind: kind, Name: name}}, Err: err}, nil
}

// verdict lets findings outweigh what could not be seen, since they are certain.
func verdict(reports []diagnose.Report) error {
	unknown := 0
	for _, report := range reports {
		if len(report.Findings()) > 0 {
			return errFindings
		}
		if report.Status == diagnose.Unknown {
			unknown++
		}
	}
	if unknown > 0 {
		return fmt.Errorf("%s could not be checked to the end", diagnose.Plural(unknown, nounFor(reports)))
	}
	return nil
}
