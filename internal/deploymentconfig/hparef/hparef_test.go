package hparef

import "testing"

func TestOnlyStaleReferencesAreMended(t *testing.T) {
	const served = "apps.openshift.io/v1"
	for _, tc := range []struct{ apiVersion, kind, want string }{
		{"v1", "DeploymentConfig", served},
		{"", "DeploymentConfig", served},
		{"apps/v1", "DeploymentConfig", served},
		{"extensions/v1beta1", "DeploymentConfig", served},
		{"v1", "Deployment", "apps/v1"},
		{"", "ReplicaSet", "apps/v1"},
		{"extensions/v1beta1", "Deployment", "apps/v1"},
		{"extensions/v1beta1", "ReplicaSet", "apps/v1"},

		{"apps.openshift.io/v1", "DeploymentConfig", ""},
		{"apps.scalebridge.dev/v1", "DeploymentConfig", ""},
		{"example.com/v1", "Deployment", ""},
		// The HPA ignores the version, so this one resolves.
		{"apps/v1beta2", "Deployment", ""},
		{"v1", "ReplicationController", ""},
		{"v1", "StatefulSet", ""},
		{"v1", "deploymentconfig", ""},
		{"apps/v1/extra", "DeploymentConfig", ""},
	} {
		got, stale := Mend(tc.apiVersion, tc.kind, served)
		if got != tc.want || stale != (tc.want != "") {
			t.Errorf("Mend(%q, %q) = %q, %t; want %q", tc.apiVersion, tc.kind, got, stale, tc.want)
		}
		if _, again := Mend(got, tc.kind, served); stale && again {
			t.Errorf("the mended reference %s %s is stale itself", got, tc.kind)
		}
	}
}
