package diagnose

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"scalebridge.dev/scalebridge/internal/cli/argocd"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// written adds a field manager's entry, which has one field of the spec.
func (s *scene) written(manager, field string, age time.Duration) *scene {
	s.Workload.SetManagedFields(append(s.Workload.GetManagedFields(), metav1.ManagedFieldsEntry{
		Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, Time: new(before(age)), FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:` + field + `":{}}}`),
	}))
	return s
}

func (s *scene) scaled(age time.Duration, from, to int) *scene {
	s.Scalings = append(s.Scalings, &corev1.Event{Reason: "ScalingReplicaSet", Message: fmt.Sprintf("Scaled down replica set old from %d to %d", from, to), LastTimestamp: before(age)})
	return s
}

func (s *scene) annotate(key, value string) *scene {
	annotations := s.Workload.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[key] = value
	s.Workload.SetAnnotations(annotations)
	return s
}

func (s *scene) keeping() *scene {
	s.Namespace, s.Cluster.Webhooks = labelled().Namespace, labelled().Cluster.Webhooks
	return s
}

func (s *scene) kept(manager string, asked int, age time.Duration) *scene {
	return s.keeping().annotate(scalebridgev1.KeptCountsAnnotation,
		fmt.Sprintf(`{".spec.replicas":{"manager":%q,"asked":%d,"kept":4,"until":"HPAGoes","time":%q}}`, manager, asked, before(age).Format(time.RFC3339)))
}

func TestASingleResetIsFoundUnlessAPersonMeantIt(t *testing.T) {
	const reset = "CountIsReset"
	four := func() *scene { return newScene(4, "cpu", 50, 50) }
	standing := func(manager string) *scene {
		return newScene(2, "cpu", 50, 50).rescaled(5*time.Minute, forCPU, 4).written(manager, "replicas", time.Minute)
	}
	undone := func(manager string) *scene {
		return four().scaled(70*time.Second, 4, 1).written(manager, "template", 70*time.Second).rescaled(time.Minute, forCPU, 4)
	}
	judgeScenes(t, map[string]verdict{
		"an operator":              {standing("shop-operator"), reset, "shop-operator has reset the HPA's count, 60s ago, from 4 to 2", ""},
		"kapp":                     {standing("kapp"), reset, "kapp has reset", ""},
		"Fleet":                    {standing("fleetagent").annotate("meta.helm.sh/release-name", "web"), reset, "Fleet", ""},
		"with no Event left":       {standing("manager").with(func(f *Facts) { f.Rescales = nil }), reset, "manager", ""},
		"which the HPA has undone": {undone("manager"), reset, "from 4 to 1", ""},
		"Fleet's, undone":          {undone("fleetagent"), reset, "Fleet (fleetagent)", ""},
		"a StatefulSet's, undone": {
			four().rescaled(10*time.Minute, forCPU, 5).written("manager", "template", 70*time.Second).rescaled(time.Minute, forCPU, 4), reset, "manager", "",
		},
		"kapp's manifest":          {four().annotate("kapp.k14s.io/identity", "x").annotate("kapp.k14s.io/original", `{"spec":{"replicas":1}}`), reset, "kapp applies", "edit-last-applied"},
		"a person":                 {scene: standing("kubectl-edit")},
		"Argo CD's web interface":  {scene: standing("argocd-server")},
		"Flagger":                  {scene: standing("flagger")},
		"a person's, undone":       {scene: undone("kubectl-patch")},
		"an unknown one's, undone": {scene: four().scaled(70*time.Second, 4, 1).written("manager", "template", time.Hour).rescaled(time.Minute, forCPU, 4)},
		"its creator":              {scene: four().scaled(time.Minute, 0, 4).written("manager", "replicas", time.Minute)},
		"a new image, then load":   {scene: four().rescaled(10*time.Minute, forCPU, 2).written("manager", "template", 70*time.Second).rescaled(time.Minute, forCPU, 4)},
		"hours ago":                {scene: newScene(2, "cpu", 50, 50).rescaled(3*time.Hour, forCPU, 4).written("manager", "replicas", 2*time.Hour)},
	})
}

func TestWhatKeepCountHasKeptIsTold(t *testing.T) {
	four := func() *scene { return newScene(4, "cpu", 50, 50) }
	judgeScenes(t, map[string]verdict{
		"more":              {four().kept("helm", 10, time.Minute), "CountKept", `{"minReplicas":10}`, ""},
		"above the maximum": {four().kept("helm", 10, time.Minute).within(1, 8), "CountKept", `{"maxReplicas":10,"minReplicas":10}`, ""},
		"more, long ago":    {scene: four().kept("helm", 10, 2*time.Hour)},
		"fewer":             {scene: four().kept("helm", 2, time.Minute)},
	})
	if got, want := fmt.Sprint(Judge(four().kept("helm", 2, time.Minute).Facts)), "helm asked for 2 in .spec.replicas, 60s ago, and the count was kept at 4"; !strings.Contains(got, want) {
		t.Errorf("want %q in %s", want, got)
	}
}

func TestAnApplicationIsJudgedByItsOwnRules(t *testing.T) {
	const ignores, respects = "ignoreDifferences: [{group: apps, kind: Deployment, jsonPointers: [/spec/replicas]}],", "syncPolicy: {syncOptions: [RespectIgnoreDifferences=true]}"
	deployed := func(spec string) *scene {
		s := newScene(4, "cpu", 50, 50).annotate(argocd.TrackingAnnotation, "shop:apps/Deployment:shop/web").annotate(corev1.LastAppliedConfigAnnotation, `{"spec":{"replicas":2}}`)
		s.Workload.Object["spec"].(map[string]any)["replicas"], s.Application = int64(4), &argocd.Application{}
		if err := yaml.Unmarshal([]byte("{metadata: {name: shop, namespace: argocd}, spec: {"+spec+"}}"), s.Application); err != nil {
			t.Fatal(err)
		}
		return s
	}
	const reset, outOfSync = "CountIsReset", "ApplicationOutOfSync"
	syncs := func(times int32) func(*Facts) {
		return func(f *Facts) { f.Application, f.Notices = nil, []*corev1.Event{{Reason: "CountKept", Count: times}} }
	}
	judgeScenes(t, map[string]verdict{
		"by default":             {deployed(""), reset, "patch application.argoproj.io/shop --type=json", ""},
		"ignored":                {deployed(ignores), reset, `"path":"/spec/syncPolicy"`, "/spec/ignoreDifferences"},
		"only respected":         {deployed(respects), reset, "/spec/ignoreDifferences", "/spec/syncPolicy"},
		"protected":              {scene: deployed(ignores+respects).rescaled(time.Hour, forCPU, 4).written("argocd-controller", "replicas", time.Minute)},
		"but not from others":    {deployed(ignores+respects).rescaled(time.Hour, forCPU, 6).written("manager", "replicas", time.Minute), reset, "manager", "application"},
		"labelled":               {deployed("").keeping(), outOfSync, "Git has 2", ""},
		"labelled, from a set":   {deployed("").keeping().with(func(f *Facts) { f.Application.OwnerReferences = controlledBy("ApplicationSet", "all") }), outOfSync, "ApplicationSet all", "patch"},
		"labelled, with more":    {deployed("").annotate(corev1.LastAppliedConfigAnnotation, "").kept("argocd-controller", 9, 0), outOfSync, "Git has 9", ""},
		"labelled and ignored":   {scene: deployed(ignores).keeping()},
		"labelled, with none":    {scene: deployed("").keeping().annotate(corev1.LastAppliedConfigAnnotation, `{"spec":{}}`)},
		"out of sight":           {deployed("").kept("argocd-controller", 2, 0).with(syncs(3)), outOfSync, "again and again", ""},
		"out of sight, and once": {scene: deployed("").kept("argocd-controller", 2, 0).with(syncs(1))},
	})
	if e := Expose(deployed(ignores + respects).Facts); shown(e.AppliesReset) != "false" {
		t.Errorf("report says that applies reset a protected count: %s", shown(e.AppliesReset))
	}
}
