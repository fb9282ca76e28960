package apiserver

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/generated/clientset/versioned"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

// wireInformers has the informers of our own kinds follow the stores directly. It must come before
// any feature asks the factory for one.
func wireInformers(w *wiring) error {
	for resource, example := range map[schema.GroupVersionResource]runtime.Object{
		appsv1.SchemeGroupVersion.WithResource("deploymentconfigs"):    &appsv1.DeploymentConfig{},
		scalebridgev1.SchemeGroupVersion.WithResource("scaletargets"):  &scalebridgev1.ScaleTarget{},
		scalebridgev1.SchemeGroupVersion.WithResource("scaleprofiles"): &scalebridgev1.ScaleProfile{},
		scalebridgev1.SchemeGroupVersion.WithResource("scalegroups"):   &scalebridgev1.ScaleGroup{},
	} {
		version := resource.GroupVersion()
		source := stored.NewListWatch(func() stored.Source { return w.resources[version][resource.Resource].(stored.Source) }, w.scheme, version)
		w.informers.InformerFor(example, func(_ versioned.Interface, resync time.Duration) cache.SharedIndexInformer {
			return cache.NewSharedIndexInformer(source, example, resync, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
		})
	}
	return nil
}
