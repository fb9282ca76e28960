package clustertest

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// LookUpOwners has the garbage collector look up every owner of a ReplicationController, as it does
// whenever one is new to it, and waits until it has. It does so by adding one that does not exist.
func (n *Namespace) LookUpOwners(name string) {
	n.t.Helper()
	controllers, absent := n.Client.Kube.CoreV1().ReplicationControllers(n.Name), uuid.NewUUID()
	patch := fmt.Appendf(nil, `{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "absent", "uid": %q}]}}`, absent)
	patched, err := controllers.Patch(n.t.Context(), name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	Must(n.t, err)
	Eventually(n.t, func() error {
		rc, err := controllers.Get(n.t.Context(), name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			n.t.Fatalf("the garbage collector has deleted the ReplicationController %s", name)
		}
		if err != nil || !slices.ContainsFunc(rc.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == absent }) {
			return err
		}
		// It forgets a withdrawn kind within 30 seconds, and then leaves that kind's dependents alone.
		for line := range strings.Lines(n.Cluster.ControllerManager.LogTail(100)) {
			if strings.Contains(line, "unable to get REST mapping") && strings.Contains(line, string(patched.UID)) {
				n.t.Logf("the garbage collector no longer knows the kind of an owner of %s", name)
				return nil
			}
		}
		return fmt.Errorf("the garbage collector has not looked at %s", name)
	})
}
