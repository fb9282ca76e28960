// Package install builds the scheme of everything that the server speaks.
package install

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/pkg/apis/autoscaling"
	openshiftappsv1 "scalebridge.dev/scalebridge/pkg/apis/openshiftapps/v1"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// NewScheme returns a scheme with all groups in it. They must share one scheme, or server-side
// apply would drop the field managers that used the other group of a DeploymentConfig.
func NewScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(
		apps.AddToScheme, appsv1.AddToScheme, openshiftappsv1.AddToScheme,
		scalebridge.AddToScheme, scalebridgev1.AddToScheme,
		autoscaling.AddToScheme,
	)
	utilruntime.Must(builder.AddToScheme(scheme))

	// The library encodes options, statuses and discovery under the plain version "v1".
	unversioned := schema.GroupVersion{Version: "v1"}
	metav1.AddToGroupVersion(scheme, unversioned)
	scheme.AddUnversionedTypes(unversioned,
		&metav1.Status{}, &metav1.APIVersions{}, &metav1.APIGroupList{}, &metav1.APIGroup{}, &metav1.APIResourceList{})
	return scheme
}
