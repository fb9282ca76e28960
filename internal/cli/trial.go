package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"scalebridge.dev/scalebridge/internal/cli/crd"
	"scalebridge.dev/scalebridge/internal/scale/bounds"
	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	"scalebridge.dev/scalebridge/internal/scaletarget/profiles"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// trial is a Scale, with what try found out beside it. It is not autoscalingv1.Scale, which would
// show 0 for a number of replicas that cannot be known offline.
type trial struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            struct {
		Replicas *int32 `json:"replicas,omitempty"`
	} `json:"spec"`
	Status struct {
		Replicas *int32 `json:"replicas,omitempty"`
		Selector string `json:"selector"`
	} `json:"status"`
	Mapping struct {
		Profile        string                        `json:"profile"`
		Description    string                        `json:"description,omitempty"`
		Component      string                        `json:"component,omitempty"`
		ReplicasPath   string                        `json:"replicasPath,omitempty"`
		MinReplicas    *int32                        `json:"minReplicas,omitempty"`
		MaxReplicas    *int32                        `json:"maxReplicas,omitempty"`
		PodsPerReplica int32                         `json:"podsPerReplica"`
		ScaleDown      scalebridgev1.ScaleDownPolicy `json:"scaleDown"`
		SchemaChecked  bool                          `json:"schemaChecked,omitempty"`
	} `json:"mapping"`
	Write *trialWrite `json:"write,omitempty"`

	kind string
	// componentChosen is set if the user named none.
	componentChosen bool
	// reading is in the Scale's unit.
	reading *mapping.Reading
}

type trialWrite struct {
	Requested int32 `json:"requested"`
	// Refusal is what anyone but an autoscaler would be told.
	Refusal string `json:"refusal,omitempty"`
	// Replicas is the count after the write; beside a refusal, after an autoscaler's.
	Replicas int32           `json:"replicas"`
	Patch    json.RawMessage `json:"patch,omitempty"`

	fields int
}

func (o *tryOptions) runTrial(object *unstructured.Unstructured, schema *apiextensionsv1.JSONSchemaProps, profile *scalebridgev1.ScaleProfile) (*trial, error) {
	compiled, errs := mapping.Compile(mapping.OfProfile(&profile.Spec, o.component), field.NewPath("spec", "mapping"))
	// The server would store no profile that is wrong in any variant, and this names the variant.
	if invalid := mapping.ValidateProfile(&profile.Spec, field.NewPath("spec")); len(invalid) > 0 {
		errs = invalid
	}
	if len(errs) > 0 {
		return nil, fmt.Errorf("profile %s: %w", profile.Name, errs.ToAggregate())
	}
	reading, err := o.read(object, schema, compiled, profile.Name)
	if err != nil && o.component == "" && compiled.UsesComponent() {
		err = errors.Join(err, errors.New("name one with --component"))
	}
	if err != nil {
		return nil, err
	}

	t := &trial{kind: object.GetKind(), Metadata: metav1.ObjectMeta{Name: object.GetName(), Namespace: object.GetNamespace()}}
	t.SetGroupVersionKind(autoscalingv1.SchemeGroupVersion.WithKind("Scale"))
	t.Mapping.Profile, t.Mapping.ScaleDown, t.Mapping.PodsPerReplica = profile.Name, reading.ScaleDown, reading.PodsPerReplica
	t.Mapping.Description, t.Mapping.Component = profiles.Description(profile), o.component
	t.Mapping.SchemaChecked = schema != nil && reading.Location != nil
	t.reading = reading.InUnit(scalebridgev1.ScaleUnit(o.unit))
	t.Spec.Replicas, t.Status.Replicas, t.Status.Selector = &t.reading.Replicas, t.reading.StatusReplicas, reading.Selector.String()
	if reading.Unset {
		t.Spec.Replicas = t.Status.Replicas
	}
	t.Mapping.MinReplicas, t.Mapping.MaxReplicas = t.reading.MinReplicas, t.reading.MaxReplicas
	if reading.Location != nil {
		t.Mapping.ReplicasPath = reading.Location.String()
	}
	if o.replicas != nil {
		err = t.tryWrite(*o.replicas)
	}
	return t, err
}

// read looks for the causes first, since a wrong component or path also makes the count absent.
func (o *tryOptions) read(object *unstructured.Unstructured, schema *apiextensionsv1.JSONSchemaProps, compiled *mapping.Mapping, profile string) (*mapping.Reading, error) {
	if err := compiled.CheckComponent(object, o.component); err != nil {
		return nil, err
	}
	if compiled.UsesOwnScale() {
		return nil, fmt.Errorf("profile %s leaves the count or the selector to the kind's own scale subresource, which only a cluster has; set both replicasPath and selector to try it here", profile)
	}
	if pathsKnown := o.component != "" || !compiled.UsesComponent(); pathsKnown && schema != nil {
		if err := crd.Check(schema, compiled.Fields(o.component)); err != nil {
			return nil, fmt.Errorf("profile %s does not fit the CRD's schema: %w", profile, err)
		}
	}
	return compiled.Read(object, nil, o.component)
}

func (t *trial) tryWrite(requested int32) error {
	reading, current := t.reading, ptr.Deref(t.Spec.Replicas, 0)
	w := &trialWrite{Requested: requested, Replicas: current}
	if t.Write = w; reading.Location == nil {
		w.Refusal = "the profile computes the count with replicasExpression, so it is read-only"
		return nil
	}
	if requested != current {
		limits := reading.Limits(bounds.Limits{DenyScaleDown: t.Mapping.ScaleDown == scalebridgev1.ScaleDownDeny})
		w.Refusal = limits.Refusal(current, requested)
		w.Replicas, _ = limits.Fit(current, requested)
	}
	if w.Replicas == current && !reading.Unset {
		return nil
	}
	writes, err := reading.Location.Writes(reading.Stored(w.Replicas))
	if w.fields = len(writes); err == nil {
		w.Patch, err = reading.Location.Patch(reading.Stored(w.Replicas))
	}
	return err
}

func printTrials(out io.Writer, trials []*trial) {
	for i, t := range trials {
		if i > 0 {
			fmt.Fprintln(out)
		}
		fmt.Fprintf(out, "Scale of %s %s, by profile %s\n", t.kind, t.Metadata.Name, t.Mapping.Profile)
		table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		row := func(name, format string, args ...any) { fmt.Fprintf(table, "  "+name+":\t"+format+"\n", args...) }
		switch {
		case t.reading.Unset:
			row("spec.replicas", "as status.replicas, until a write takes the count over")
		case t.reading.Absent:
			row("spec.replicas", "%d (the count is absent, so defaultReplicas applies)", *t.Spec.Replicas)
		default:
			row("spec.replicas", "%d", *t.Spec.Replicas)
		}
		if t.Status.Replicas != nil {
			row("status.replicas", "%d", *t.Status.Replicas)
		} else if pods := t.reading.PodsPerReplica; pods > 1 {
			row("status.replicas", "the number of live pods that the selector matches, divided by %d", pods)
		} else {
			row("status.replicas", "the number of live pods that the selector matches")
		}
		row("status.selector", "%s", t.Status.Selector)
		if t.componentChosen {
			row("component", "%s, its only one; a ScaleTarget must name it", printable(t.Mapping.Component))
		}
		if t.Mapping.MinReplicas != nil {
			row("own minReplicas", "%d", *t.Mapping.MinReplicas)
		}
		if t.Mapping.MaxReplicas != nil {
			row("own maxReplicas", "%d", *t.Mapping.MaxReplicas)
		}
		if t.Mapping.PodsPerReplica > 1 {
			row("podsPerReplica", "%d", t.Mapping.PodsPerReplica)
		}
		if t.Mapping.ReplicasPath != "" {
			row("scaleDown", "%s", t.Mapping.ScaleDown)
		}
		if t.Mapping.SchemaChecked {
			row("CRD", "its schema has the fields that a write sets")
		}
		if t.Mapping.Description != "" {
			row("about the profile", "%s", printable(t.Mapping.Description))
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
	case w.fields > 1:
		fmt.Fprintf(out, "A write of %d changes %d fields at once\n", w.Requested, w.fields)
	default:
		fmt.Fprintf(out, "A write of %d changes one field\n", w.Requested)
	}
	if w.Patch != nil {
		before := "no count"
		if !t.reading.Unset {
			before = fmt.Sprint(t.reading.Stored(*t.Spec.Replicas))
		}
		fmt.Fprintf(out, "  %s: %s -> %d\n  JSON patch: %s\n", t.Mapping.ReplicasPath, before, t.reading.Stored(w.Replicas), w.Patch)
	}
}
