package gather

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
)

var keda = schema.GroupVersion{Group: "keda.sh", Version: "v1alpha1"}

// Scalers returns KEDA's ScaledObjects on ScaleTargets and ScaleGroups, for the HPAs in scope. It returns
// what it can: most clusters have no KEDA, and many users may not read its kinds.
func Scalers(ctx context.Context, client dynamic.Interface, scope Scope) (scalers []*diagnose.ScaledObject) {
	withEnv := func(resource, namespace string) func() map[types.NamespacedName]bool {
		return sync.OnceValue(func() map[types.NamespacedName]bool {
			found := map[types.NamespacedName]bool{}
			_ = eachItem(ctx, client.Resource(keda.WithResource(resource)).Namespace(namespace).List, func(object *unstructured.Unstructured) {
				env, _, _ := unstructured.NestedSlice(object.Object, "spec", "env")
				found[types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}] = len(env) > 0
			})
			return found
		})
	}
	namespaced, clusterWide := withEnv("triggerauthentications", scope.Namespace), withEnv("clustertriggerauthentications", "")
	_ = eachItem(ctx, client.Resource(keda.WithResource("scaledobjects")).Namespace(scope.Namespace).List, func(object *unstructured.Unstructured) {
		scaler, ok := convert[diagnose.ScaledObject](object)
		if !ok || !scaler.LacksTemplate() || !scope.includes(scaler.HPAName()) {
			return
		}
		scaler.ReadsEnv = map[diagnose.Authentication]bool{}
		for _, trigger := range scaler.Spec.Triggers {
			if ref := trigger.AuthenticationRef; ref.Kind == "ClusterTriggerAuthentication" {
				scaler.ReadsEnv[ref] = clusterWide()[types.NamespacedName{Name: ref.Name}]
			} else if ref.Name != "" {
				scaler.ReadsEnv[ref] = namespaced()[types.NamespacedName{Namespace: scaler.Namespace, Name: ref.Name}]
			}
		}
		scalers = append(scalers, scaler)
	})
	return scalers
}
