// Package hparef knows the scaleTargetRefs that old tools wrote and that no longer resolve.
package hparef

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Mend returns the apiVersion that a stale reference should have, and false for a reference that
// is not stale. configAPIVersion is the apiVersion under which DeploymentConfigs are served.
//
// The chart's webhook configuration repeats this table in CEL, so that no other HPA is sent to us.
func Mend(apiVersion, kind, configAPIVersion string) (string, bool) {
	gv, err := schema.ParseGroupVersion(apiVersion)
	if err != nil {
		return "", false
	}
	switch {
	case kind == "DeploymentConfig" && slices.Contains([]string{"", "apps", "extensions"}, gv.Group):
		return configAPIVersion, true
	case slices.Contains([]string{"Deployment", "ReplicaSet"}, kind) && slices.Contains([]string{"", "extensions"}, gv.Group):
		return "apps/v1", true
	}
	return "", false
}
