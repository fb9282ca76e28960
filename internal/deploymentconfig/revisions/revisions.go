// Package revisions says how a revision of a DeploymentConfig looks in the host cluster: its
// ReplicationController, its hook pods, and what starts the next one.
package revisions

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	openshiftappsv1 "scalebridge.dev/scalebridge/pkg/apis/openshiftapps/v1"
)

// Name returns the name of a revision's ReplicationController.
func Name(config string, number int64) string {
	return config + "-" + strconv.FormatInt(number, 10)
}

// Number returns the revision that a ReplicationController is, and false if it is none.
func Number(rc metav1.Object) (int64, bool) {
	number, err := strconv.ParseInt(rc.GetAnnotations()[appsv1.RevisionAnnotation], 10, 64)
	return number, err == nil && number > 0 && rc.GetName() == Name(rc.GetLabels()[appsv1.ConfigNameLabel], number)
}

// Owner returns the reference by which a config controls its revisions. It names the group that is
// always served, because the garbage collector takes an owner that it cannot find for deleted.
func Owner(config metav1.Object) metav1.OwnerReference {
	return *metav1.NewControllerRef(config, appsv1.SchemeGroupVersion.WithKind("DeploymentConfig"))
}

// New returns the ReplicationController of a config's latest version, with no replicas.
func New(config *appsv1.DeploymentConfig) (*corev1.ReplicationController, error) {
	encoded, err := encode(config)
	if err != nil {
		return nil, err
	}
	name, number := Name(config.Name, config.Status.LatestVersion), strconv.FormatInt(config.Status.LatestVersion, 10)
	own := labels.Set{appsv1.ConfigPodLabel: config.Name, appsv1.RevisionPodLabel: name}

	template := config.Spec.Template.DeepCopy()
	template.Labels = labels.Merge(template.Labels, own)
	template.Annotations = labels.Merge(template.Annotations, labels.Set{
		appsv1.ConfigNameAnnotation:   config.Name,
		appsv1.RevisionAnnotation:     number,
		appsv1.RevisionNameAnnotation: name,
	})
	rc := &corev1.ReplicationController{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: config.Namespace,
			Name:      name,
			Labels:    labels.Merge(config.Labels, labels.Set{appsv1.ConfigNameLabel: config.Name}),
			Annotations: map[string]string{
				appsv1.ConfigNameAnnotation:      config.Name,
				appsv1.RevisionAnnotation:        number,
				appsv1.EncodedConfigAnnotation:   encoded,
				appsv1.PhaseAnnotation:           string(appsv1.RevisionNew),
				appsv1.ReplicasAnnotation:        "0",
				appsv1.DesiredReplicasAnnotation: strconv.Itoa(int(ptr.Deref(config.Spec.Replicas, 0))),
				appsv1.HealthyAnnotation:         "false",
			},
			OwnerReferences: []metav1.OwnerReference{Owner(config)},
		},
		Spec: corev1.ReplicationControllerSpec{
			Replicas:        new(int32(0)),
			MinReadySeconds: config.Spec.MinReadySeconds,
			Selector:        labels.Merge(config.Spec.Selector, own),
			Template:        template,
		},
	}
	if details := config.Status.Details; details != nil && details.Message != "" {
		rc.Annotations[appsv1.StatusReasonAnnotation] = details.Message
	}
	return rc, nil
}

// encode writes what a rollback needs, in the form that OpenShift's tools read. It leaves out the
// annotations, since kubectl keeps a second copy of the spec there.
func encode(config *appsv1.DeploymentConfig) (string, error) {
	record := appsv1.DeploymentConfig{
		TypeMeta:   metav1.TypeMeta{APIVersion: openshiftappsv1.SchemeGroupVersion.String(), Kind: "DeploymentConfig"},
		ObjectMeta: metav1.ObjectMeta{Namespace: config.Namespace, Name: config.Name, Labels: config.Labels},
		Spec:       config.Spec,
		Status:     appsv1.DeploymentConfigStatus{LatestVersion: config.Status.LatestVersion, Details: config.Status.Details},
	}
	record.Spec.MinReplicas, record.Spec.MaxReplicas, record.Spec.RolloutGuard = nil, nil, ""
	encoded, err := json.Marshal(&record)
	if err != nil {
		return "", fmt.Errorf("encoding the config: %w", err)
	}
	return string(encoded), nil
}

// Decode returns the config that a revision was made from. Its template is the one to compare with:
// the host fills in, drops and rewrites fields of the ReplicationController's own.
func Decode(rc *corev1.ReplicationController) (*appsv1.DeploymentConfig, error) {
	config := &appsv1.DeploymentConfig{}
	if err := json.Unmarshal([]byte(rc.Annotations[appsv1.EncodedConfigAnnotation]), config); err != nil {
		return nil, fmt.Errorf("the annotation %s of ReplicationController %s is unreadable: %w", appsv1.EncodedConfigAnnotation, rc.Name, err)
	}
	if config.Spec.Template == nil {
		return nil, fmt.Errorf("the annotation %s of ReplicationController %s holds no template", appsv1.EncodedConfigAnnotation, rc.Name)
	}
	return config, nil
}

// List reads the revisions that a config owns from the host, in ascending order.
func List(ctx context.Context, host corev1client.ReplicationControllersGetter, config metav1.Object) ([]corev1.ReplicationController, error) {
	list, err := host.ReplicationControllers(config.GetNamespace()).List(ctx,
		metav1.ListOptions{LabelSelector: labels.Set{appsv1.ConfigNameLabel: config.GetName()}.String()})
	if err != nil {
		return nil, err
	}
	owned := slices.DeleteFunc(list.Items, func(rc corev1.ReplicationController) bool {
		_, ok := Number(&rc)
		return !ok || !IsOwned(&rc, config.GetUID())
	})
	slices.SortFunc(owned, func(a, b corev1.ReplicationController) int {
		x, _ := Number(&a)
		y, _ := Number(&b)
		return cmp.Compare(x, y)
	})
	return owned, nil
}
