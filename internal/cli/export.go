package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
	"scalebridge.dev/scalebridge/internal/scaletarget/profiles"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// export writes every object of ours to a new file, in an order in which they can be applied. It
// returns the DeploymentConfigs among them.
func (o *uninstallOptions) export(ctx context.Context) ([]metav1.Object, error) {
	var manifests []runtime.Object
	var configs []metav1.Object
	for _, resource := range []schema.GroupVersionResource{
		scalebridgev1.SchemeGroupVersion.WithResource("scaleprofiles"),
		appsv1.SchemeGroupVersion.WithResource("deploymentconfigs"),
		scalebridgev1.SchemeGroupVersion.WithResource("scaletargets"),
		scalebridgev1.SchemeGroupVersion.WithResource("scalegroups"),
	} {
		list, err := o.dynamic.Resource(resource).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, fmt.Errorf("exporting %s: %w\nbring the server back, or pass --skip-export to go on without its objects", resource.GroupResource(), err)
		}
		for i := range list.Items {
			object := &list.Items[i]
			if resource.Group == appsv1.GroupName {
				configs = append(configs, object)
				// An earlier run may have left it.
				object.SetFinalizers(slices.DeleteFunc(object.GetFinalizers(), func(name string) bool { return name == metav1.FinalizerOrphanDependents }))
			}
			if !isBuiltInProfile(object) {
				manifests = append(manifests, object)
			}
		}
	}
	if len(manifests) == 0 {
		fmt.Fprintln(o.Out, "There are no objects to export.")
		return nil, nil
	}
	path := cmp.Or(o.exportPath, time.Now().Format("scalebridge-export-20060102-150405.yaml"))
	if o.dryRun == dryRunNone {
		if err := writeExport(path, manifests); err != nil {
			return nil, fmt.Errorf("exporting: %w; name another file with --export", err)
		}
	}
	o.changed("%s exported to %s", diagnose.Plural(len(manifests), "object"), path)
	return configs, nil
}

// writeExport never overwrites: the export of an earlier run may be the only copy of its configs.
// The file is private because pod templates can hold passwords.
func writeExport(path string, manifests []runtime.Object) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(new(formatYAML).printManifests(file, manifests...), file.Sync(), file.Close())
}

// isBuiltInProfile reports whether a server would create the same profile by itself.
func isBuiltInProfile(object *unstructured.Unstructured) bool {
	var profile scalebridgev1.ScaleProfile
	if object.GetKind() != scaleProfileKind || runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &profile) != nil {
		return false
	}
	builtIn, _ := profiles.BuiltIn() // Without them, every profile is exported.
	return slices.ContainsFunc(builtIn, func(p scalebridgev1.ScaleProfile) bool {
		return p.Name == profile.Name && equality.Semantic.DeepEqual(p.Spec, profile.Spec)
	})
}
