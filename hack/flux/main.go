// Command flux makes one pass of a Flux Kustomization over a file of manifests, and prints what it did to each object.
// It calls Flux's own engine as kustomize-controller does, and leaves out that controller's sources and its clock.
//
//	flux NAME MANIFESTS PREVIOUS-MANIFESTS
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	"github.com/fluxcd/pkg/ssa/utils"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var owner = ssa.Owner{Field: "kustomize-controller", Group: "kustomize.toolkit.fluxcd.io"}

func main() {
	if err := reconcile(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func reconcile(ctx context.Context, args []string) error {
	if len(args) != 3 {
		return errors.New("usage: flux NAME MANIFESTS PREVIOUS-MANIFESTS")
	}
	name := args[0]
	objects, err := read(args[1])
	if err != nil {
		return err
	}
	previous, err := read(args[2])
	if err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	c, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	manager := ssa.NewResourceManager(c, polling.NewStatusPoller(c, c.RESTMapper(), polling.Options{}), owner)
	manager.SetOwnerLabels(objects, name, "flux-system")

	options := ssa.DefaultApplyOptions()
	// Flux undoes what people do with kubectl, by taking over their fields.
	options.Cleanup = ssa.ApplyCleanupOptions{
		Annotations: []string{corev1.LastAppliedConfigAnnotation},
		FieldManagers: []ssa.FieldManager{
			{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationApply},
			{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationUpdate},
			{Name: "before-first-apply", OperationType: metav1.ManagedFieldsOperationUpdate},
			{Name: owner.Field, OperationType: metav1.ManagedFieldsOperationUpdate},
		},
	}
	applied, err := manager.ApplyAllStaged(ctx, objects, options)
	if err != nil {
		return err
	}
	stale := slices.DeleteFunc(previous, func(old *unstructured.Unstructured) bool {
		return slices.ContainsFunc(objects, func(object *unstructured.Unstructured) bool {
			return utils.FmtUnstructured(object) == utils.FmtUnstructured(old)
		})
	})
	pruning := ssa.DefaultDeleteOptions()
	pruning.Inclusions = manager.GetOwnerLabels(name, "flux-system")
	pruned, err := manager.DeleteAll(ctx, stale, pruning)
	if err != nil {
		return err
	}
	applied.Append(pruned.Entries)
	fmt.Println(applied)
	return nil
}

func read(path string) ([]*unstructured.Unstructured, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	objects, err := utils.ReadObjects(file)
	if err != nil {
		return nil, err
	}
	return objects, normalize.UnstructuredList(objects)
}
