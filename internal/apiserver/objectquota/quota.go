// Package objectquota holds our kinds to the object counts of a ResourceQuota.
package objectquota

import (
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/initializer"
	"k8s.io/apiserver/pkg/admission/plugin/resourcequota"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/apiserver/pkg/quota/v1/generic"
	genericoptions "k8s.io/apiserver/pkg/server/options"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
)

// Register adds the ResourceQuota plugin, without which object counts are reported but not limited.
func Register(o *genericoptions.RecommendedOptions) {
	resourcequota.Register(o.Admission.Plugins)
	// It comes last, so that nothing is charged for an object that another plugin refuses.
	o.Admission.RecommendedPluginOrder = append(o.Admission.RecommendedPluginOrder, resourcequota.PluginName)
}

// Initializer configures the plugin.
type Initializer struct{}

// Initialize charges a DeploymentConfig to the counts of both its groups. The plugin counts the other kinds by itself.
func (Initializer) Initialize(plugin admission.Interface) {
	wants, ok := plugin.(initializer.WantsQuotaConfiguration)
	if !ok {
		return
	}
	ours := apps.Resource("deploymentconfigs")
	openShift := ours
	openShift.Group = apps.OpenShiftGroupName
	wants.SetQuotaConfiguration(generic.NewConfiguration([]quota.Evaluator{
		generic.NewObjectCountEvaluator(ours, nil, generic.ObjectCountQuotaResourceNameFor(openShift)),
		generic.NewObjectCountEvaluator(openShift, nil, generic.ObjectCountQuotaResourceNameFor(ours)),
	}, nil))
}
