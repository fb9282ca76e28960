package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"scalebridge.dev/scalebridge/internal/cli/gather"
	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	openshiftappsv1 "scalebridge.dev/scalebridge/pkg/apis/openshiftapps/v1"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

type uninstallOptions struct {
	// Its first step is to release every HPA.
	releaseOptions
	exportPath string
	skipExport bool
	timeout    time.Duration
}

func newPrepareUninstallCommand(env *environment) *cobra.Command {
	o := &uninstallOptions{releaseOptions: releaseOptions{editor: editor{environment: env}}}
	cmd := &cobra.Command{
		Use:   "prepare-uninstall",
		Short: "Leave Scalebridge for good: hand HPAs and pods back, and export its objects",
		Long: `Prepare to do without Scalebridge. Removing the chart loses no pod, but HPAs that point at its
kinds stand still. In the whole cluster, and in this order:

  1. Point HPAs back at their workloads.
  2. Export Scalebridge's objects to a file.
  3. Delete the DeploymentConfigs, and leave their ReplicationControllers and pods running.
  4. Remove Scalebridge's APIServices. OpenShift's own is never touched.

It stops at the first step that fails, and can be run again. It ends by listing the HPAs that
are stranded, such as those of DeploymentConfigs and ScaleGroups. With --strict, they fail step 1.

With or without the API, it also lists what ends with the server, such as the counts that it keeps
and the next apply will reset.`,
		Example: `  # See what it would do
  kubectl scalebridge prepare-uninstall --dry-run

  # Do it, then remove the rest
  kubectl scalebridge prepare-uninstall --export scalebridge-objects.yaml
  helm uninstall scalebridge -n scalebridge-system`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	cmd.Flags().StringVar(&o.exportPath, "export", "", "The file to export to, which must not exist. Defaults to scalebridge-export-TIME.yaml.")
	cmd.Flags().BoolVar(&o.skipExport, "skip-export", false, "Go on without an export, for a server that is gone for good.")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 2*time.Minute, "How long to wait for the ReplicationControllers to be orphaned.")
	cmd.MarkFlagsMutuallyExclusive("export", "skip-export")
	addStrictFlag(cmd, &o.strict)
	o.dryRun.addFlag(cmd)
	return cmd
}

func (o *uninstallOptions) run(ctx context.Context) (err error) {
	if *o.flags.Namespace != "" {
		o.warn("--namespace is ignored: this command acts on the whole cluster")
	}
	if o.clients, err = o.connect(); err != nil {
		return err
	}
	o.namespace = metav1.NamespaceAll
	apiServices, err := o.ourAPIServices(ctx)
	if err != nil {
		return err
	}
	err = o.releaseAll(ctx)
	stranded := o.stranded(ctx)
	defer o.listStranded(stranded)
	if err != nil {
		return err
	}
	if o.strict && len(stranded) > 0 {
		fmt.Fprintln(o.ErrOut, "Stopping because of --strict: nothing has been deleted.")
		return errFindings
	}
	// What Scalebridge does today can be read only while its kinds are served.
	losses := o.losses(ctx)
	var configs []metav1.Object
	// Without that group, an earlier run has come past the export.
	if !o.skipExport && slices.Contains(apiServices, "v1."+appsv1.GroupName) {
		if configs, err = o.export(ctx); err != nil {
			return err
		}
	}
	if err := o.orphan(ctx, configs); err != nil {
		return err
	}
	for _, name := range apiServices {
		if o.dryRun != dryRunClient {
			err := o.dynamic.Resource(gather.APIServices).Delete(ctx, name, metav1.DeleteOptions{DryRun: o.dryRun.options()})
			if err != nil && !apierrors.IsNotFound(err) {
				return err
			}
		}
		o.changed("apiservice.apiregistration.k8s.io/%s deleted", name)
	}
	if len(apiServices) == 0 {
		fmt.Fprintln(o.Out, "Scalebridge's API is not installed, so there is nothing to export.")
	}
	o.printLosses(losses)
	return nil
}

// ourAPIServices returns those that lead to our server, in the order in which they can go. The
// server registers OpenShift's group again while apps.scalebridge.dev is there, and scalebridge.dev
// is what tells a later run that OpenShift's group is ours.
func (o *uninstallOptions) ourAPIServices(ctx context.Context) ([]string, error) {
	all, err := gather.List[apiregistrationv1.APIService](ctx, o.dynamic.Resource(gather.APIServices))
	if err != nil {
		return nil, fmt.Errorf("listing APIServices: %w", err)
	}
	var names []string
	for _, group := range []string{appsv1.GroupName, openshiftappsv1.GroupName, scalebridgev1.GroupName} {
		for _, api := range all {
			if api.Spec.Group == group && leadsToUs(api.Spec.Service, all) {
				names = append(names, api.Name)
			}
		}
	}
	return names, nil
}

// orphan frees the ReplicationControllers. Their configs have to go first, since a config's
// controller adopts an orphan again at once.
func (o *uninstallOptions) orphan(ctx context.Context, configs []metav1.Object) error {
	owned, err := o.ownedControllers(ctx)
	if err != nil {
		return err
	}
	for _, config := range configs {
		if o.dryRun != dryRunClient {
			options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan), DryRun: o.dryRun.options()}
			err := o.bridge.AppsV1().DeploymentConfigs(config.GetNamespace()).Delete(ctx, config.GetName(), options)
			if err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("deleting DeploymentConfig %s in %s: %w", config.GetName(), config.GetNamespace(), err)
			}
		}
		o.changed("deploymentconfig.apps.scalebridge.dev/%s in %s deleted, without its pods", config.GetName(), config.GetNamespace())
	}
	if o.dryRun == dryRunNone && len(configs) > 0 {
		// A deletion that is left half done would be completed after a new installation, and take the applied export with it.
		if err := wait.PollUntilContextTimeout(ctx, time.Second, o.timeout, true, o.configsAreOrphaned); err != nil {
			return fmt.Errorf("the garbage collector has not finished with the DeploymentConfigs, so the APIServices stay; check kube-controller-manager, and run this again with a new --export: %w", err)
		}
	}
	if o.dryRun == dryRunNone {
		// This is for configs that the garbage collector cannot reach, since their server is gone.
		err := wait.PollUntilContextTimeout(ctx, time.Second, o.timeout, true, o.removeOwners)
		if wait.Interrupted(err) {
			err = errors.New("a server that is still running adopts them again; run the command without --skip-export, or stop the server")
		}
		if err != nil {
			return fmt.Errorf("orphaning the ReplicationControllers failed, so the APIServices stay: %w", err)
		}
	}
	for _, rc := range owned {
		o.changed("replicationcontroller/%s in %s orphaned", rc.Name, rc.Namespace)
	}
	return nil
}

func (o *uninstallOptions) configsAreOrphaned(ctx context.Context) (bool, error) {
	list, err := o.bridge.AppsV1().DeploymentConfigs(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, err
	}
	return !slices.ContainsFunc(list.Items, func(config appsv1.DeploymentConfig) bool {
		return slices.Contains(config.Finalizers, metav1.FinalizerOrphanDependents)
	}), nil
}

// removeOwners reports whether there were none left to remove.
func (o *uninstallOptions) removeOwners(ctx context.Context) (bool, error) {
	owned, err := o.ownedControllers(ctx)
	for _, rc := range owned {
		var removals []map[string]string
		for _, owner := range rc.OwnerReferences {
			if isOurOwner(owner) || revisions.IsAnchor(owner) {
				removals = append(removals, map[string]string{"$patch": "delete", "uid": string(owner.UID)})
			}
		}
		patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"ownerReferences": removals}})
		if err == nil {
			_, err = o.kube.CoreV1().ReplicationControllers(rc.Namespace).Patch(ctx, rc.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return false, err
		}
	}
	return len(owned) == 0 && err == nil, err
}

func (o *uninstallOptions) ownedControllers(ctx context.Context) ([]corev1.ReplicationController, error) {
	list, err := o.kube.CoreV1().ReplicationControllers(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(list.Items, func(rc corev1.ReplicationController) bool {
		return !slices.ContainsFunc(rc.OwnerReferences, isOurOwner)
	}), nil
}

func isOurOwner(owner metav1.OwnerReference) bool {
	return schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group == appsv1.GroupName
}
