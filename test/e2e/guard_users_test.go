package e2e

import (
	"testing"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func TestTheHPAOfGKEIsAnAutoscaler(t *testing.T) {
	t.Parallel()
	f := newTargetFixture(t)
	f.applyWidget("w", "{size: 2}")
	f.Apply(f.widgetTarget("w", "maxReplicas: 5, "+widgetMapping))
	f.waitForCount("w", 2)
	gke, err := shared.User("system:vpa-recommender", "system:masters")
	clustertest.Must(t, err)
	f.as(f.As(gke)).scale("w", 9, 5)
}
