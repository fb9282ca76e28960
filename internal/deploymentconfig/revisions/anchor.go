package revisions

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// UnanchoredAnnotation holds the time at which a revision was left to the garbage collector. It keeps
// the controller, which sees that before it sees the config go, from anchoring the revision again.
const UnanchoredAnnotation = "scalebridge.dev/unanchored-at"

// Anchor returns a revision's second owner, which is its namespace.
//
// The garbage collector takes any 404 for proof that an owner was deleted, and it gets one for every
// config once the APIService has gone or the store has lost it. While another owner exists, it only
// removes the reference. So pods are kept whatever becomes of the server, until Unanchor is called.
func Anchor(namespace metav1.Object) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "v1", Kind: "Namespace", Name: namespace.GetName(), UID: namespace.GetUID()}
}

// IsAnchor reports whether a reference is one that Anchor makes.
func IsAnchor(owner metav1.OwnerReference) bool {
	return owner.APIVersion == "v1" && owner.Kind == "Namespace"
}

// IsAnchored reports whether a ReplicationController outlives its config.
func IsAnchored(rc metav1.Object) bool {
	return slices.ContainsFunc(rc.GetOwnerReferences(), IsAnchor)
}

// IsOwned reports whether a revision that has a config's label is that config's. One that has only
// its anchor is too: the garbage collector took the reference off while the config was out of reach.
func IsOwned(rc metav1.Object, config types.UID) bool {
	if controller := metav1.GetControllerOfNoCopy(rc); controller != nil {
		return controller.UID == config
	}
	return IsAnchored(rc)
}

// Unanchor leaves the revisions of a config that is about to be deleted to the garbage collector.
// orphan says that the deletion is to spare them.
func Unanchor(ctx context.Context, host corev1client.ReplicationControllersGetter, config metav1.Object, orphan bool) error {
	owned, err := List(ctx, host, config)
	if err != nil {
		return fmt.Errorf("listing its ReplicationControllers: %w", err)
	}
	for i := range owned {
		rc := &owned[i]
		patch, err := unanchorPatch(rc, config, orphan, time.Now())
		if err != nil {
			return err
		}
		_, err = host.ReplicationControllers(rc.Namespace).Patch(ctx, rc.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
		// One that has no anchor is collected without the patch, too.
		if err != nil && !apierrors.IsNotFound(err) && IsAnchored(rc) {
			return fmt.Errorf("removing the namespace from the owners of ReplicationController %s: %w", rc.Name, err)
		}
	}
	return nil
}

func unanchorPatch(rc *corev1.ReplicationController, config metav1.Object, orphan bool, now time.Time) ([]byte, error) {
	var owners []any
	if !orphan {
		owners = append(owners, Owner(config))
	}
	for _, owner := range rc.OwnerReferences {
		if IsAnchor(owner) {
			owners = append(owners, map[string]any{"$patch": "delete", "uid": owner.UID})
		}
	}
	metadata := map[string]any{"uid": rc.UID, "annotations": map[string]string{UnanchoredAnnotation: now.UTC().Format(time.RFC3339)}}
	// A null would remove every owner.
	if len(owners) > 0 {
		metadata["ownerReferences"] = owners
	}
	return json.Marshal(map[string]any{"metadata": metadata})
}
