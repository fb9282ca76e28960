package events_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/record"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/hpa/events"
)

var widget = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}

func object(name string) *metav1.ObjectMeta {
	return &metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID("uid-" + name)}
}

// newReporter knows one HPA, of the Widget web. expect checks on which kinds Events have been left since its last call.
func newReporter(t *testing.T) (_ *events.Reporter, expect func(kinds ...string)) {
	t.Helper()
	hpas := informers.NewSharedInformerFactory(nil, 0).Autoscaling().V2().HorizontalPodAutoscalers()
	index, err := autoscalers.NewIndex(hpas, nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := hpas.Informer().GetStore().Add(&autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: *object("hpa"), Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "example.com/v1", Kind: "Widget", Name: "web"},
	}}); err != nil {
		t.Fatal(err)
	}
	recorder := &record.FakeRecorder{Events: make(chan string, 100), IncludeObject: true}
	return events.NewReporter(recorder, index), func(kinds ...string) {
		t.Helper()
		if got := len(recorder.Events); got != len(kinds) {
			t.Fatalf("got %d Events, want them on %q", got, kinds)
		}
		for _, kind := range kinds {
			if event := <-recorder.Events; !strings.HasPrefix(event, "Warning ") || !strings.Contains(event, "kind="+kind) {
				t.Errorf("got %q, want a Warning on a %s", event, kind)
			}
		}
	}
}

func TestAMessageReachesTheObjectAndItsHPAOnceInFiveMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reporter, expect := newReporter(t)
		reporter.Warn(widget, object("web"), "ScaleClamped", "kept 4")
		expect("Widget", "HorizontalPodAutoscaler")
		time.Sleep(4 * time.Minute)
		reporter.Warn(widget, object("web"), "ScaleClamped", "kept 4")
		expect()
		reporter.Warn(widget, object("web"), "ScaleClamped", "kept 5")
		expect("Widget", "HorizontalPodAutoscaler")
		time.Sleep(2 * time.Minute)
		reporter.Warn(widget, object("web"), "ScaleClamped", "kept 4")
		expect("Widget", "HorizontalPodAutoscaler")
	})
}

func TestAWaveringMeasurementLeavesOneEventOnEachObject(t *testing.T) {
	reporter, expect := newReporter(t)
	var writers sync.WaitGroup
	for _, name := range []string{"a", "b", "c"} {
		writers.Go(func() {
			for percent := range 20 {
				reporter.WarnAbout(widget, object(name), "ScaleGuarded", "kept 4", fmt.Sprintf("kept 4 at %d%%", percent))
			}
		})
	}
	writers.Wait()
	expect("Widget", "Widget", "Widget")
}
