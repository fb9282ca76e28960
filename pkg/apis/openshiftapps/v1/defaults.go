package v1

import (
	"k8s.io/apimachinery/pkg/runtime"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

func addDefaults(scheme *runtime.Scheme) error {
	scheme.AddTypeDefaultingFunc(&DeploymentConfig{}, func(obj any) {
		setDefaults(obj.(*DeploymentConfig))
	})
	scheme.AddTypeDefaultingFunc(&DeploymentConfigList{}, func(obj any) {
		items := obj.(*DeploymentConfigList).Items
		for i := range items {
			setDefaults(&items[i])
		}
	})
	return nil
}

// setDefaults borrows the defaults of the stored version, so that the two views cannot drift apart.
func setDefaults(config *DeploymentConfig) {
	spec := &config.Spec
	stored := appsv1.DeploymentConfig{
		Spec: appsv1.DeploymentConfigSpec{Strategy: spec.Strategy, Triggers: spec.Triggers, Selector: spec.Selector, Template: spec.Template},
	}
	appsv1.SetObjectDefaults_DeploymentConfig(&stored)
	spec.Strategy, spec.Triggers, spec.Selector = stored.Spec.Strategy, stored.Spec.Triggers, stored.Spec.Selector
}
