package knative

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
)

// recordLabel is known to the chart, which refuses to turn this part off while a record exists.
const recordLabel = "scalebridge.dev/retired-revision"

// A record tells a count of 0 that we wrote from one of Knative's own, which must stay. It is kept in
// the server's namespace, since Knative copies a Revision's annotations to its pods, and restarts them.
type record struct {
	UID        types.UID
	Deployment string
	// Action has been taken Writes times in a row, last At that time.
	Action action
	Writes int
	At     time.Time
}

// records keeps each in a ConfigMap. Only the holder of the Lease writes them.
type records struct {
	configMaps corev1client.ConfigMapInterface
}

func recordName(revision cache.ObjectName) string {
	return fmt.Sprintf("scalebridge-knative-%.16x", sha256.Sum256([]byte(revision.String())))
}

// revisionOf names the Revision that a ConfigMap is about.
func revisionOf(configMap *corev1.ConfigMap) cache.ObjectName {
	return cache.NewObjectName(configMap.Data["namespace"], configMap.Data["name"])
}

// get asks the host, as a cache that lacked the last write would cut the back-off short.
func (rs records) get(ctx context.Context, revision cache.ObjectName) (*record, error) {
	configMap, err := rs.configMaps.Get(ctx, recordName(revision), metav1.GetOptions{})
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	data := configMap.Data
	r := &record{UID: types.UID(data["uid"]), Deployment: data["deployment"], Action: action(data["action"])}
	// Without these there is no back-off, until the next write.
	r.Writes, _ = strconv.Atoi(data["writes"])
	r.At, _ = time.Parse(time.RFC3339Nano, data["at"])
	return r, nil
}

func (rs records) save(ctx context.Context, revision cache.ObjectName, r *record) error {
	configMap := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: recordName(revision), Labels: map[string]string{recordLabel: "true"}},
		Data: map[string]string{
			"namespace": revision.Namespace, "name": revision.Name, "uid": string(r.UID), "deployment": r.Deployment,
			"action": string(r.Action), "writes": strconv.Itoa(r.Writes), "at": r.At.UTC().Format(time.RFC3339Nano),
		},
	}
	_, err := rs.configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = rs.configMaps.Create(ctx, configMap, metav1.CreateOptions{})
	}
	return err
}

func (rs records) delete(ctx context.Context, revision cache.ObjectName) error {
	return ignoreNotFound(rs.configMaps.Delete(ctx, recordName(revision), metav1.DeleteOptions{}))
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
