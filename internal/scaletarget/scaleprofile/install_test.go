package scaleprofile

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/generated/clientset/versioned/fake"
)

func TestAnUpgradeLeavesAloneWhatAnAdministratorHasTakenOver(t *testing.T) {
	release := func(path string) []scalebridgev1.ScaleProfile {
		return []scalebridgev1.ScaleProfile{{
			ObjectMeta: metav1.ObjectMeta{Name: "widget"},
			Spec:       scalebridgev1.ScaleProfileSpec{Group: "example.com", Kind: "Widget", Mapping: scalebridgev1.Mapping{ReplicasPath: path}},
		}}
	}
	for name, test := range map[string]struct {
		edit func(*scalebridgev1.ScaleProfile)
		want string
	}{
		"untouched":         {func(*scalebridgev1.ScaleProfile) {}, ".spec.new"},
		"labelled":          {func(p *scalebridgev1.ScaleProfile) { p.Labels["team"] = "a" }, ".spec.new"},
		"edited":            {func(p *scalebridgev1.ScaleProfile) { p.Spec.Mapping.ReplicasPath = ".spec.mine" }, ".spec.mine"},
		"without the label": {func(p *scalebridgev1.ScaleProfile) { p.Labels = nil }, ".spec.old"},
	} {
		t.Run(name, func(t *testing.T) {
			client := fake.NewSimpleClientset().ScalebridgeV1().ScaleProfiles()
			installAndGet := func(path string) *scalebridgev1.ScaleProfile {
				if err := Install(t.Context(), client, release(path)); err != nil {
					t.Fatal(err)
				}
				profile, err := client.Get(t.Context(), "widget", metav1.GetOptions{})
				if err != nil {
					t.Fatal(err)
				}
				return profile
			}
			profile := installAndGet(".spec.old")
			test.edit(profile)
			if _, err := client.Update(t.Context(), profile, metav1.UpdateOptions{}); err != nil {
				t.Fatal(err)
			}
			if got := installAndGet(".spec.new").Spec.Mapping.ReplicasPath; got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestItIsNoErrorThatAnotherReplicaComesFirst(t *testing.T) {
	builtIn := []scalebridgev1.ScaleProfile{{
		ObjectMeta: metav1.ObjectMeta{Name: "widget"},
		Spec:       scalebridgev1.ScaleProfileSpec{Group: "example.com", Kind: "Widget"},
	}}
	client := fake.NewSimpleClientset()
	client.PrependReactor("create", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if err := client.Tracker().Add(action.(clienttesting.CreateAction).GetObject()); err != nil {
			return true, nil, err
		}
		return true, nil, apierrors.NewAlreadyExists(action.GetResource().GroupResource(), "widget")
	})
	if err := Install(t.Context(), client.ScalebridgeV1().ScaleProfiles(), builtIn); err != nil {
		t.Error(err)
	}
}
