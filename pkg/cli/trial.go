package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/scaling/bounds"
	"scalebridge.dev/scalebridge/pkg/scaling/mapping"
)

// trial is a Scale, with what try found out beside it. It is not autoscalingv1.Scale, which would
// show 0 for a number of replicas that cannot be known offline.
type trial struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            struct {
		Replicas int32 `json:"replicas"`
	} `json:"spec"`
	Status struct {
		Replicas *int32 `json:"replicas,omitempty"`
		Selector string `json:"selector"`
	} `json:"status"`
	Mapping struct {
		Profile      string `json:"profile"`
		ReplicasPath string `json:"replicasPath,omitempty"`
		MinReplicas  *int32 `json:"minReplicas,omitempty"`
		MaxReplicas  *int32 `json:"maxReplicas,omitempty"`
	} `json:"mapping"`
	Write *trialWrite `json:"write,omitempty"`

	kind string
}

type trialWrite struct {
	Requested int32 `json:"requested"`
	// Refusal is what anyone but an autoscaler would be told.
	Refusal string `json:"refusal,omitempty"`
	// Replicas is the count after the write; beside a refusal, after an autoscaler's.
	Replicas int32           `json:"replicas"`
	Patch    json.RawMessage `json:"patch,omitempty"`
}

func runTrial(object *unstructured.Unstructured, profile *scalebridgev1.ScaleProfile, component string, requested *int32) (*trial, error) {
	compiled, errs := mapping.Compile(mapping.OfProfile(&profile.Spec, component), field.NewPath("spec", "mapping"))
	if len(errs) > 0 {
		return nil, fmt.Errorf("profile %s: %w", profile.Name, errs.ToAggregate())
	}
	if compiled.UsesOwnScale() {
		return nil, fmt.Errorf("profile %s leaves the count or the selector to the kind's own scale subresource, which only a cluster has; set both replicasPath and selector to try it here", profile.Name)
	}
	reading, err := compiled.Read(object, nil, component)
	if err != nil && component == "" && compiled.UsesComponent() {
		err = errors.Join(err, errors.New("name one with --component"))
	}
	if err != nil {
		return nil, err
	}

	t := &trial{kind: object.GetKind(), Metadata: metav1.ObjectMeta{Name: object.GetName(), Namespace: object.GetNamespace()}}
	t.SetGroupVersionKind(autoscalingv1.SchemeGroupVersion.WithKind("Scale"))
	t.Spec.Replicas, t.Status.Replicas, t.Status.Selector = reading.Replicas, reading.StatusReplicas, reading.Selector.String()
	t.Mapping.Profile, t.Mapping.MinReplicas, t.Mapping.MaxReplicas = profile.Name, reading.MinReplicas, reading.MaxReplicas
	if reading.Location != nil {
		t.Mapping.ReplicasPath = reading.Location.String()
	}
	if requested != nil {
		t.Write, err = tryWrite(reading, *requested)
	}
	return t, err
}

func tryWrite(reading *mapping.Reading, requested int32) (write *trialWrite, err error) {
	write = &trialWrite{Requested: requested, Replicas: reading.Replicas}
	if reading.Location == nil {
		write.Refusal = "the profile computes the count with replicasExpression, so it is read-only"
		return write, nil
	}
	if requested == reading.Replicas {
		return write, nil
	}
	limits := reading.Limits(bounds.Limits{})
	write.Refusal = limits.Refusal(reading.Replicas, requested)
	if write.Replicas, _ = limits.Fit(reading.Replicas, requested); write.Replicas != reading.Replicas {
		write.Patch, err = reading.Location.Patch(write.Replicas)
	}
	return write, err
}

func printTrials(out io.Writer, trials []*trial) {
	for i, t := range trials {
		if i > 0 {
			fmt.Fprintln(out)
		}
		fmt.Fprintf(out, "Scale of %s %s, by profile %s\n", t.kind, t.Metadata.Name, t.Mapping.Profile)
		table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		row := func(name, format string, args ...any) { fmt.Fprintf(table, "  "+name+":\t"+format+"\n", args...) }
		row("spec.replicas", "%d", t.Spec.Replicas)
		if t.Status.Replicas != nil {
			row("status.replicas", "%d", *t.Status.Replicas)
		} else {
			row("status.replicas", "the number of live pods that the selector matches")
		}
		row("status.selector", "%s", t.Status.Selector)
		if t.Mapping.MinReplicas != nil {
			row("own minReplicas", "%d", *t.Mapping.MinReplicas)
		}
		if t.Mapping.MaxReplicas != nil {
			row("own maxReplicas", "%d", *t.Mapping.MaxReplicas)
		}
		_ = table.Flush() // A failed write shows as missing output.
		if t.Write != nil {
			t.printWrite(out)
		}
	}
}

func (t *trial) printWrite(out io.Writer) {
	w := t.Write
	switch {
	case w.Refusal != "" && t.Mapping.ReplicasPath == "":
		fmt.Fprintf(out, "A write of %d is refused: %s\n", w.Requested, w.Refusal)
	case w.Refusal != "":
		fmt.Fprintf(out, "A write of %d is refused: %s\nAn autoscaler's is clamped to %d\n", w.Requested, w.Refusal, w.Replicas)
	case w.Patch == nil:
		fmt.Fprintf(out, "A write of %d changes nothing\n", w.Requested)
	default:
		fmt.Fprintf(out, "A write of %d changes one field\n", w.Requested)
	}
	if w.Patch != nil {
		fmt.Fprintf(out, "  %s: %d -> %d\n  JSON patch: %s\n", t.Mapping.ReplicasPath, t.Spec.Replicas, w.Replicas, w.Patch)
	}
}
