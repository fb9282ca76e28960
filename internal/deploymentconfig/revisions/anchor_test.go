package revisions_test

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

func TestUnanchorLeavesARevisionToItsConfigAlone(t *testing.T) {
	config := &appsv1.DeploymentConfig{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "web"},
		Spec:       appsv1.DeploymentConfigSpec{Template: &corev1.PodTemplateSpec{}},
		Status:     appsv1.DeploymentConfigStatus{LatestVersion: 1},
	}
	type owners = []metav1.OwnerReference
	owner, anchor := revisions.Owner(config), revisions.Anchor(&metav1.ObjectMeta{Name: "shop", UID: "shop"})
	another, users := revisions.Owner(&metav1.ObjectMeta{Name: "web", UID: "another"}), metav1.OwnerReference{Kind: "ConfigMap", UID: "users"}
	for name, tc := range map[string]struct {
		has, want                owners
		orphan, refused, wantErr bool
	}{
		"with both owners":               {has: owners{owner, anchor}, want: owners{owner}},
		"with a user's owner too":        {has: owners{owner, anchor, users}, want: owners{owner, users}},
		"from before anchors":            {has: owners{owner}, want: owners{owner}, orphan: true},
		"with only its anchor":           {has: owners{anchor}, want: owners{owner}},
		"the same, and it is to be kept": {has: owners{anchor}, orphan: true},
		"of another config":              {has: owners{another, anchor}, want: owners{another, anchor}},
		"an orphan":                      {},
		"the host refuses":               {has: owners{owner, anchor}, want: owners{owner, anchor}, refused: true, wantErr: true},
		"it refuses what is not needed":  {has: owners{owner}, want: owners{owner}, refused: true},
	} {
		t.Run(name, func(t *testing.T) {
			rc, err := revisions.New(config)
			if err != nil {
				t.Fatal(err)
			}
			rc.OwnerReferences = tc.has
			host := fake.NewClientset(rc)
			host.PrependReactor("patch", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return tc.refused, nil, errors.New("frozen") })
			if err := revisions.Unanchor(t.Context(), host.CoreV1(), config, tc.orphan); (err != nil) != tc.wantErr {
				t.Errorf("got %v, want an error: %t", err, tc.wantErr)
			}
			if rc, err = host.CoreV1().ReplicationControllers("shop").Get(t.Context(), rc.Name, metav1.GetOptions{}); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(tc.want, rc.OwnerReferences, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("the owners (-want +got):\n%s", diff)
			}
		})
	}
}
