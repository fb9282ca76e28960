package apps

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupName is the name of the API group.
const GroupName = "apps.scalebridge.dev"

// OpenShiftGroupName is the other group under which the same objects are served.
const OpenShiftGroupName = "apps.openshift.io"

// Kind qualifies a kind with the group.
func Kind(kind string) schema.GroupKind {
	return schema.GroupKind{Group: GroupName, Kind: kind}
}

// Resource qualifies a resource with the group.
func Resource(resource string) schema.GroupResource {
	return schema.GroupResource{Group: GroupName, Resource: resource}
}

// AddToScheme registers the internal types under both groups, so that each converts to the other.
func AddToScheme(scheme *runtime.Scheme) error {
	for _, group := range []string{GroupName, OpenShiftGroupName} {
		scheme.AddKnownTypes(schema.GroupVersion{Group: group, Version: runtime.APIVersionInternal},
			&DeploymentConfig{},
			&DeploymentConfigList{},
			&DeploymentRequest{},
			&DeploymentConfigRollback{},
			&DeploymentLog{},
			&DeploymentLogOptions{},
		)
	}
	return nil
}
