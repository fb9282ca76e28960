package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	strictjson "sigs.k8s.io/json"

	"scalebridge.dev/scalebridge/internal/cli/crd"
	"scalebridge.dev/scalebridge/internal/cli/manifest"
	"scalebridge.dev/scalebridge/internal/kube/plainnumbers"
	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	"scalebridge.dev/scalebridge/internal/scaletarget/profiles"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

const scaleProfileKind = "ScaleProfile"

var scaleUnits = []string{string(scalebridgev1.ScaleUnitReplicas), string(scalebridgev1.ScaleUnitPods)}

type tryOptions struct {
	*environment
	paths              []string
	profile, component string
	unit               string
	replicas           *int32
	output             outputFormat
}

func newTryCommand(env *environment) *cobra.Command {
	o := &tryOptions{environment: env}
	var replicas int32
	cmd := &cobra.Command{
		Use:   "try -f RESOURCE.yaml [--profile FILE|NAME] [--component C] [--replicas N]",
		Short: "Show the Scale that a profile gives, without a cluster",
		Long: `Show the Scale that a ScaleProfile reads from a resource, and the change that a write would make.
No cluster is needed: the plugin runs the server's own code on the file. If the kind's CRD is among
the files, the profile's paths are checked against its schema.

It exits with 1 if the write would be refused.`,
		Example: `  # Which Scale does the built-in profile give?
  kubectl scalebridge try -f raycluster.yaml --component gpu

  # Develop a profile against a live object
  kubectl get cache sessions -o yaml | kubectl scalebridge try -f - --profile cache-profile.yaml --replicas 5`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("replicas") {
				o.replicas = &replicas
			}
			return o.run()
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.paths, "filename", "f", nil, "The file with the resource, or - for standard input. May be repeated.")
	flags.StringVar(&o.profile, "profile", "", "A file with a ScaleProfile, or the name of a built-in one. Defaults to the one that fits.")
	flags.StringVar(&o.component, "component", "", "The part of the resource to scale, where it has several.")
	flags.StringVar(&o.unit, "unit", string(scalebridgev1.ScaleUnitReplicas), "What the Scale counts, as a ScaleTarget's spec.unit: Replicas or Pods.")
	flags.Int32Var(&replicas, "replicas", 0, "Show the change that writing this count would make.")
	o.output.addFlag(cmd)
	completeWith(cmd, "unit", scaleUnits...)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("profile", cobra.FixedCompletions(builtInProfileNames(), cobra.ShellCompDirectiveDefault)))
	return cmd
}

func (o *tryOptions) run() error {
	if len(o.paths) == 0 {
		return errors.New("name the resource with -f FILE, or -f - for standard input")
	}
	if o.replicas != nil && *o.replicas < 0 {
		return fmt.Errorf("--replicas must not be negative, but is %d", *o.replicas)
	}
	if !slices.Contains(scaleUnits, o.unit) {
		return fmt.Errorf("--unit must be %s, but is %q", strings.Join(scaleUnits, " or "), o.unit)
	}
	resources, beside, err := loadResources(o.paths, o.In)
	if err != nil {
		return err
	}
	candidates, err := o.candidates(beside)
	if err != nil {
		return err
	}
	trials, err := o.tryAll(resources, candidates)
	if err != nil {
		return err
	}
	if o.output == formatText {
		printTrials(o.Out, trials)
	} else {
		var scales []any
		for _, t := range trials {
			scales = append(scales, t)
		}
		if err := o.output.printObjects(o.Out, scales...); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(trials, func(t *trial) bool { return t.Write != nil && t.Write.Refusal != "" }) {
		return errFindings
	}
	return nil
}

// tryAll passes over resources that no profile describes, since a file often holds a Service or a
// Secret beside the workload.
func (o *tryOptions) tryAll(resources []manifest.Object, candidates []scalebridgev1.ScaleProfile) ([]*trial, error) {
	var trials []*trial
	var passedOver []string
	for _, resource := range resources {
		fitting := profiles.Fitting(candidates, &scalebridgev1.ScaleTargetSpec{
			TargetRef: scalebridgev1.TargetReference{APIVersion: resource.APIVersion, Kind: resource.Kind},
			Component: o.component,
		})
		if len(fitting) == 0 {
			passedOver = append(passedOver, fmt.Sprintf("%s (%s)", resource.Kind, resource.APIVersion))
			continue
		}
		t, err := o.try(resource, fitting, resources)
		if err != nil {
			return nil, &manifest.Error{File: resource.File(), Line: resource.Line(), Cause: fmt.Sprintf("%s %s: %v", resource.Kind, resource.Name(), err)}
		}
		trials = append(trials, t)
	}
	switch found := strings.Join(slices.Compact(passedOver), ", "); {
	case len(trials) > 0:
		return trials, nil
	case found == "":
		return nil, fmt.Errorf("%s holds no resource with an apiVersion and a kind", strings.Join(o.paths, ", "))
	case len(candidates) == 1:
		return nil, fmt.Errorf("profile %s describes %s.%s, but the input has only %s", candidates[0].Name, candidates[0].Spec.Kind, candidates[0].Spec.Group, found)
	default:
		return nil, fmt.Errorf("no profile describes %s; write one, and pass it with --profile FILE", found)
	}
}

func (o *tryOptions) try(resource manifest.Object, fitting []scalebridgev1.ScaleProfile, all []manifest.Object) (*trial, error) {
	if len(fitting) > 1 {
		return nil, fmt.Errorf("several profiles fit (%s); choose one with --profile", strings.Join(profileNames(fitting), ", "))
	}
	object := &unstructured.Unstructured{}
	if err := resource.Decode(&object.Object); err != nil {
		return nil, err
	}
	if object.GetNamespace() == "" {
		object.SetNamespace(*o.flags.Namespace)
	}
	schema, err := schemaAmong(all, object)
	if err != nil {
		return nil, err
	}
	chosen := *o
	chosen.component = cmp.Or(o.component, onlyComponent(&fitting[0], object))
	t, err := chosen.runTrial(object, schema, &fitting[0])
	if about := profiles.Description(&fitting[0]); err != nil && about != "" {
		// What a profile leaves out is the likeliest cause.
		err = fmt.Errorf("%w\nabout profile %s: %s", err, fitting[0].Name, printable(about))
	} else if err == nil {
		t.componentChosen = chosen.component != o.component
	}
	return t, err
}

// onlyComponent returns "" unless the profile needs a component, and the object has just one.
func onlyComponent(profile *scalebridgev1.ScaleProfile, object *unstructured.Unstructured) string {
	compiled, errs := mapping.Compile(mapping.OfProfile(&profile.Spec, ""), nil)
	if len(errs) > 0 || !compiled.UsesComponent() {
		return ""
	}
	if components := compiled.Components(object); len(components) == 1 {
		return components[0]
	}
	return ""
}

// schemaAmong returns nil unless the object's CRD is among the resources.
func schemaAmong(resources []manifest.Object, object *unstructured.Unstructured) (*apiextensionsv1.JSONSchemaProps, error) {
	kind := object.GroupVersionKind()
	for _, resource := range resources {
		if resource.APIVersion != apiextensionsv1.SchemeGroupVersion.String() || resource.Get("spec", "group").Text() != kind.Group || resource.Get("spec", "names", "kind").Text() != kind.Kind {
			continue
		}
		var definition apiextensionsv1.CustomResourceDefinition
		if err := resource.Decode(&definition); err != nil {
			return nil, fmt.Errorf("reading its CRD in %s: %w", resource.File(), err)
		}
		if schema := crd.Schema(&definition, kind.Version); schema != nil {
			return schema, nil
		}
		return nil, fmt.Errorf("its CRD in %s has no schema for version %s", resource.File(), kind.Version)
	}
	return nil, nil
}

// candidates returns the profiles to choose from. Those beside the resource come before the built-in ones.
func (o *tryOptions) candidates(beside []scalebridgev1.ScaleProfile) ([]scalebridgev1.ScaleProfile, error) {
	builtIn, err := profiles.BuiltIn()
	if err != nil {
		return nil, err
	}
	all := slices.Concat(beside, slices.DeleteFunc(builtIn, func(p scalebridgev1.ScaleProfile) bool {
		return slices.ContainsFunc(beside, func(own scalebridgev1.ScaleProfile) bool {
			return own.Spec.Group == p.Spec.Group && own.Spec.Kind == p.Spec.Kind
		})
	}))
	if o.profile == "" {
		return all, nil
	}
	if i := slices.Index(profileNames(all), o.profile); i >= 0 {
		return all[i : i+1], nil
	}
	if _, err := os.Stat(o.profile); err != nil && o.profile != manifest.Stdin {
		return nil, fmt.Errorf("--profile %s is neither a file nor one of: %s", o.profile, strings.Join(profileNames(all), ", "))
	}
	_, own, err := loadResources([]string{o.profile}, o.In)
	if err == nil && len(own) == 0 {
		err = fmt.Errorf("%s holds no ScaleProfile", o.profile)
	}
	return own, err
}

func loadResources(paths []string, stdin io.Reader) (resources []manifest.Object, own []scalebridgev1.ScaleProfile, err error) {
	files, err := manifest.Load(paths, true, stdin)
	if err != nil {
		return nil, nil, err
	}
	for _, file := range files {
		for _, object := range file.Objects() {
			if object.Kind != scaleProfileKind {
				if !object.IsCollection() {
					resources = append(resources, object)
				}
				continue
			}
			var profile scalebridgev1.ScaleProfile
			data, err := object.JSON()
			if err == nil {
				err = decodeStrictly(data, &profile)
			}
			if err != nil {
				return nil, nil, &manifest.Error{File: file.Name, Line: object.Line(), Cause: fmt.Sprintf("ScaleProfile %s: %v", object.Name(), err)}
			}
			own = append(own, profile)
		}
	}
	return resources, own, nil
}

// decodeStrictly refuses what the server would: an unknown field, or one of the wrong type.
func decodeStrictly(data []byte, profile *scalebridgev1.ScaleProfile) error {
	unknown, err := strictjson.UnmarshalStrict(plainnumbers.Quote(data), profile)
	return errors.Join(append(unknown, err)...)
}

func profileNames(all []scalebridgev1.ScaleProfile) []string {
	var names []string
	for _, profile := range all {
		names = append(names, profile.Name)
	}
	return names
}

func builtInProfileNames() []string {
	builtIn, _ := profiles.BuiltIn() // Completion offers nothing rather than fail.
	return profileNames(builtIn)
}
