package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func TestARememberedCountBelongsToOneFieldOfOneObject(t *testing.T) {
	t.Parallel()
	f := newPrivateTargetFixture(t)
	f.Apply(widgetCRD(f.group))
	f.letServer("get, list, watch, patch")
	usePath := func(field string) {
		f.Apply(fmt.Sprintf("apiVersion: scalebridge.dev/v1\nkind: ScaleProfile\nmetadata: {name: %s}\nspec: {group: %s, kind: Widget, %s}",
			f.Name, f.group, strings.Replace(widgetMapping, "size", field, 1)))
	}
	startsAnew := func(count int32) {
		t.Helper()
		if target := f.waitForCount("w", count); target.Status.LastWrittenReplicas != nil {
			t.Fatalf("the status is %+v, so another count is about to be put into this one", target.Status)
		}
	}
	usePath("workers")
	f.applyWidget("w", "{workers: 2, size: 3}")
	f.Apply(f.widgetTarget("w", "externalChanges: Revert"))
	f.scale("w", 40, 40)

	usePath("size")
	startsAnew(3)
	f.wantWidgetSize("w", 3)

	f.scale("w", 30, 30)
	f.Kubectl("delete", "widgets."+f.group, "w")
	f.applyWidget("w", "{size: 1}")
	startsAnew(1)
	f.wantWidgetSize("w", 1)
	f.waitForHistory("w", "Requested admin 3>30", "Requested admin 2>40")
}

func TestRevertBacksOffFromAnOperatorAndNamesIt(t *testing.T) {
	t.Parallel()
	f := newTargetFixture(t)
	f.applyWidget("w", "{size: 1}")
	f.Apply(f.widgetTarget("w", "externalChanges: Revert, "+widgetMapping))
	f.waitForCount("w", 1)
	operator := f.pastTheWebhook().widgets()
	operating, stop := context.WithCancel(t.Context())
	defer stop()
	go wait.UntilWithContext(operating, func(ctx context.Context) {
		// The next round tries again.
		_, _ = operator.Patch(ctx, "w", types.MergePatchType, []byte(`{"spec": {"size": 1}}`), metav1.PatchOptions{FieldManager: "widget-operator"})
	}, 300*time.Millisecond)
	f.scale("w", 4, 4)

	generation := func() int64 {
		widget, err := f.widgets().Get(t.Context(), "w", metav1.GetOptions{})
		clustertest.Must(t, err)
		if size, _, _ := unstructured.NestedInt64(widget.Object, "spec", "size"); size != 1 {
			return 0
		}
		return widget.GetGeneration()
	}
	clustertest.Eventually(t, func() error {
		target, err := f.targets().Get(t.Context(), "w", metav1.GetOptions{})
		if err != nil {
			return err
		}
		if c := meta.FindStatusCondition(target.Status.Conditions, "Contested"); c == nil || !strings.Contains(c.Message, "widget-operator") {
			return fmt.Errorf("at generation %d, Contested is %+v", generation(), c)
		}
		return nil
	})
	// The write and three reverts, each undone, make 9. The fourth revert waits a minute.
	clustertest.Consistently(t, 15*time.Second, func() error {
		if got := generation(); got > 9 {
			return fmt.Errorf("the fight goes on: the Widget is at generation %d", got)
		}
		return nil
	})
}

func TestACountThatAScaleGroupWritesIsNotReverted(t *testing.T) {
	t.Parallel()
	f := newTargetFixture(t)
	f.Apply(`apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: "web:1"}]}}`)
	f.Apply(targetManifest("web", "apps/v1", "Deployment", "web", "externalChanges: Revert"))
	f.scale("web", 2, 2)
	f.Apply(`apiVersion: scalebridge.dev/v1
kind: ScaleGroup
metadata: {name: web}
spec: {replicas: 4, members: [{name: web, targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}]}`)
	if target := f.waitForCount("web", 4); *target.Status.LastWrittenReplicas != 4 {
		t.Errorf("%d is about to be put back, with the history %+v", *target.Status.LastWrittenReplicas, target.Status.History)
	}
}
