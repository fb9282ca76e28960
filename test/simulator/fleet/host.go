package fleet

import (
	"context"
	"encoding/json"
	"errors"

	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/internal/scalein"
)

// network is all that a server reaches by a request of its own, but for the pods.
type network struct {
	record.EventRecorder
	*Fleet
}

func (f *Fleet) subject() *subject.Subject {
	f.mu.Lock()
	defer f.mu.Unlock()
	return subject.OfScale(schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"}, &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: Name, UID: "deployment"},
		Spec:       autoscalingv1.ScaleSpec{Replicas: f.replicas}, Status: autoscalingv1.ScaleStatus{Replicas: int32(len(f.pods)), Selector: "app=" + Name},
	})
}

// Get implements scalein.WorkloadReader.
func (n network) Get(context.Context, schema.GroupVersionKind, cache.ObjectName) (*subject.Subject, error) {
	s := n.subject()
	n.mu.Lock()
	defer n.mu.Unlock()
	return s, n.faults.Get
}

// Metadata implements scalein.WorkloadReader.
func (n network) Metadata(context.Context, schema.GroupVersionKind, cache.ObjectName) (metav1.Object, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.object.DeepCopy(), nil
}

// Rescale implements pipeline.Rescaler.
func (n network) Rescale(_ context.Context, s *subject.Subject, to int32, _ string) (stored int32, written bool, _ error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.faults.Write != nil || n.replicas != s.Replicas {
		return 0, false, n.faults.Write
	}
	n.scale(to)
	return to, true, nil
}

// Read implements scalein.MetricsReader.
func (n network) Read(_ context.Context, hpa *autoscalingv2.HorizontalPodAutoscaler, _ labels.Selector) hpametrics.Evidence {
	evidence := hpametrics.Evidence{HPA: hpa, Time: metav1.Now().Time, Readings: make([]hpametrics.Reading, len(hpa.Spec.Metrics))}
	for i, metric := range hpa.Spec.Metrics {
		if n.Config.Read != nil {
			evidence.Readings[i] = n.Config.Read(metric)
		}
	}
	return evidence
}

// Check implements scalein.Rights.
func (network) Check(context.Context, authorizationv1.ResourceAttributes) error { return nil }

// Event implements the one method of record.EventRecorder that the server calls.
func (n network) Event(object runtime.Object, _, reason, message string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if object.(*corev1.ObjectReference).Kind == "Deployment" {
		n.events = append(n.events, reason+": "+message)
	}
}

// patch adds what the fake host lacks: preconditions, dry runs and the policy.
func (f *Fleet) patch(action clienttesting.Action) (bool, runtime.Object, error) {
	request := action.(clienttesting.PatchActionImpl)
	var patch struct {
		Metadata struct {
			ResourceVersion string
			Annotations     map[string]*string
		}
	}
	f.must(json.Unmarshal(request.Patch, &patch))
	f.mu.Lock()
	defer f.mu.Unlock()
	pod, dryRun := f.pods[request.Name], len(request.PatchOptions.DryRun) > 0
	if pod != nil && !dryRun {
		f.patches++
	}
	switch {
	case pod == nil:
		return true, nil, apierrors.NewNotFound(podsResource.GroupResource(), request.Name)
	case dryRun && f.faults.NoPolicy:
		return true, pod, nil
	case dryRun:
		return true, nil, errors.New("ValidatingAdmissionPolicy '" + scalein.PolicyName + "' denied request")
	case f.faults.Patch != nil:
		return true, nil, f.faults.Patch
	case patch.Metadata.ResourceVersion != pod.ResourceVersion:
		return true, nil, apierrors.NewConflict(podsResource.GroupResource(), request.Name, errors.New("it has changed"))
	}
	return true, f.change(request.Name, func(pod *corev1.Pod) {
		for key, value := range patch.Metadata.Annotations {
			if delete(pod.Annotations, key); value != nil {
				metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, *value)
			}
		}
	}), nil
}
