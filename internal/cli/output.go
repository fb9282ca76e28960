package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"scalebridge.dev/scalebridge/internal/scale/subject"
	policyv1 "scalebridge.dev/scalebridge/pkg/apis/policy/v1"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// outputFormat is the value of -o.
type outputFormat string

const (
	formatText outputFormat = ""
	formatJSON outputFormat = "json"
	formatYAML outputFormat = "yaml"
)

func (f *outputFormat) addFlag(cmd *cobra.Command) {
	cmd.Flags().VarP(f, "output", "o", "Print json or yaml.")
	completeWith(cmd, "output", string(formatJSON), string(formatYAML))
}

func (f *outputFormat) String() string { return string(*f) }
func (f *outputFormat) Type() string   { return "format" }

func (f *outputFormat) Set(value string) error {
	if *f = outputFormat(value); *f != formatJSON && *f != formatYAML {
		return errors.New("it must be json or yaml")
	}
	return nil
}

// print writes one value.
func (f *outputFormat) print(out io.Writer, value any) error {
	if *f == formatJSON {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "    ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	data, err := yaml.Marshal(value)
	if err != nil {
		return err
	}
	_, err = out.Write(data)
	return err
}

// printObjects writes what kubectl apply reads: YAML documents, or in JSON one object or a List.
func (f *outputFormat) printObjects(out io.Writer, objects ...any) error {
	if *f == formatJSON && len(objects) != 1 {
		return f.print(out, map[string]any{"apiVersion": "v1", "kind": "List", "items": append([]any{}, objects...)})
	}
	for i, object := range objects {
		if i > 0 {
			fmt.Fprintln(out, "---")
		}
		if err := f.print(out, object); err != nil {
			return err
		}
	}
	return nil
}

// printManifests writes objects without what a server adds, so that they can be applied or kept in Git.
func (f *outputFormat) printManifests(out io.Writer, objects ...runtime.Object) error {
	var manifests []any
	for _, object := range objects {
		// A typed client leaves the kind out.
		switch object = object.DeepCopyObject(); object := object.(type) {
		case *autoscalingv2.HorizontalPodAutoscaler:
			object.SetGroupVersionKind(autoscalingv2.SchemeGroupVersion.WithKind("HorizontalPodAutoscaler"))
		case *scalebridgev1.ScaleTarget:
			object.SetGroupVersionKind(subject.ScaleTarget)
		case *policyv1.ScaleHold:
			object.SetGroupVersionKind(policyv1.SchemeGroupVersion.WithKind("ScaleHold"))
		}
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return err
		}
		delete(content, "status")
		for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields"} {
			unstructured.RemoveNestedField(content, "metadata", field)
		}
		unstructured.RemoveNestedField(content, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
		if annotations, _, _ := unstructured.NestedMap(content, "metadata", "annotations"); len(annotations) == 0 {
			unstructured.RemoveNestedField(content, "metadata", "annotations")
		}
		manifests = append(manifests, content)
	}
	return f.printObjects(out, manifests...)
}

func completeWith(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}
