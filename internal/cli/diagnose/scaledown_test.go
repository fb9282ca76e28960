package diagnose

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func TestAnUnsafeScaleTargetIsNamedWhateverLeadsToIt(t *testing.T) {
	unsafe := func(name string, groups ...string) UnsafeTarget {
		return UnsafeTarget{&scalebridgev1.ScaleTarget{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}}, groups}
	}
	reports := JudgeScaleDowns([]Report{
		{Namespace: "shop", Name: "direct", Target: "ScaleTarget/store", Status: OK},
		{Namespace: "shop", Name: "broken", Target: "ScaleTarget/store", Status: Broken},
		{Namespace: "shop", Name: "group", Target: "ScaleGroup/zones", Status: OK},
		{Namespace: "shop", Name: "namesake", Target: "Deployment/store", Status: OK},
		{Namespace: "other", Name: "elsewhere", Target: "ScaleTarget/store", Status: OK},
	}, []UnsafeTarget{unsafe("store"), unsafe("east", "zones"), unsafe("west", "zones"), unsafe("alone"), unsafe("unasked")},
		func(uid types.UID) bool { return uid != "unasked" })

	var got []string
	for _, report := range reports {
		got = append(got, fmt.Sprintf("%s/%s %s: %d in %d", report.Kind, report.Name, report.Status, len(report.Findings()), len(report.Links)))
	}
	want := []string{
		"/direct Warning: 1 in 1", "/broken Broken: 1 in 1", "/group Warning: 2 in 1", "/namesake OK: 0 in 0", "/elsewhere OK: 0 in 0",
		"ScaleTarget/alone Warning: 1 in 1",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("findings in links (-want +got):\n%s", diff)
	}
}
