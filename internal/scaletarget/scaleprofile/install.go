// Package scaleprofile stores the built-in ScaleProfiles, and keeps them up to date from one release
// to the next unless an administrator has taken them over.
package scaleprofile

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	scalebridgeclient "scalebridge.dev/scalebridge/pkg/generated/clientset/versioned/typed/scalebridge/v1"
)

// A profile is the server's while it has the label, and its spec is the one that the server wrote.
// So to edit the spec, or to remove the label, is to take it over.
const (
	managedByLabel   = "app.kubernetes.io/managed-by"
	managedByServer  = "scalebridge"
	digestAnnotation = "scalebridge.dev/built-in-digest"
)

// Install creates or updates each of the profiles. Several replicas may run it at once. After an
// error, it is to be called again.
func Install(ctx context.Context, client scalebridgeclient.ScaleProfileInterface, builtIn []scalebridgev1.ScaleProfile) error {
	raced := func(err error) bool { return apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) }
	var errs []error
	for i := range builtIn {
		if err := retry.OnError(retry.DefaultRetry, raced, func() error { return install(ctx, client, builtIn[i].DeepCopy()) }); err != nil {
			errs = append(errs, fmt.Errorf("installing ScaleProfile %s: %w", builtIn[i].Name, err))
		}
	}
	return errors.Join(errs...)
}

func install(ctx context.Context, client scalebridgeclient.ScaleProfileInterface, wanted *scalebridgev1.ScaleProfile) error {
	metav1.SetMetaDataLabel(&wanted.ObjectMeta, managedByLabel, managedByServer)
	metav1.SetMetaDataAnnotation(&wanted.ObjectMeta, digestAnnotation, digest(wanted.Spec))

	current, err := client.Get(ctx, wanted.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		_, err = client.Create(ctx, wanted, metav1.CreateOptions{})
	case err != nil:
	case current.Labels[managedByLabel] != managedByServer || current.Annotations[digestAnnotation] != digest(current.Spec):
		klog.FromContext(ctx).Info("Leaving a built-in profile as an administrator has it", "profile", wanted.Name)
	case digest(current.Spec) != digest(wanted.Spec):
		current.Spec = wanted.Spec
		maps.Copy(current.Annotations, wanted.Annotations)
		_, err = client.Update(ctx, current, metav1.UpdateOptions{})
	}
	return err
}

func digest(spec scalebridgev1.ScaleProfileSpec) string {
	encoded, _ := json.Marshal(spec) // Strings always encode.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}
