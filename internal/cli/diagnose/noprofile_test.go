package diagnose

import (
	"fmt"
	"strings"
	"testing"

	"scalebridge.dev/scalebridge/internal/scaletarget/profiles"
)

func TestAKindThatHasNoProfileOnPurposeIsToldWhy(t *testing.T) {
	why := profiles.WhyNone("ray.io", "RayService")
	direct, bridged := steady(4, "cpu", 80), steady(4, "cpu", 80)
	direct.HPA.Spec.ScaleTargetRef.APIVersion, direct.HPA.Spec.ScaleTargetRef.Kind, direct.Kind.ScaleVersion = "ray.io/v1", "RayService", ""
	bridged.Bridged = &Bridged{}
	bridged.Workload.SetAPIVersion("ray.io/v1")
	bridged.Workload.SetKind("RayService")
	for _, facts := range []*Facts{direct, bridged} {
		if report := fmt.Sprint(Judge(facts).Links); why == "" || !strings.Contains(report, why) || strings.Contains(report, "adopt") {
			t.Errorf("want %q, and no advice to adopt, in %s", why, report)
		}
	}
}
