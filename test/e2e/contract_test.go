package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	admissionv1 "k8s.io/api/admission/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/discovery"
	"k8s.io/kube-openapi/pkg/spec3"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/test/cluster"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// contractRules are the rules of docs/scale-contract.md. Each starts from a count of 2.
var contractRules = []struct {
	name  string
	check func(*testing.T, *contractSubject)
}{
	{"1-says-autoscaling-v1", contractSaysAutoscalingV1},
	{"2-takes-old-bodies", func(t *testing.T, s *contractSubject) { clustertest.Must(t, contractOldBodies(s)) }},
	{"3-has-every-verb", contractEveryVerb},
	{"3-tracks-field-owners", contractFieldOwners},
	{"3-runs-admission", contractAdmission},
	{"4-ignores-status-churn", func(t *testing.T, s *contractSubject) { clustertest.Must(t, contractStatusChurn(s)) }},
	{"4-loses-no-racing-change", contractRacingChanges},
	{"5-stores-no-idle-write", contractIdleWrite},
	{"6-always-has-a-selector", contractSelector},
	{"7-invents-no-number", contractNoInventedNumber},
	{"8-keeps-the-bounds", contractBounds},
	{"9-reports-a-clamp", contractReportsClamp},
	{"10-keeps-a-history", contractHistory},
}

func TestScaleContract(t *testing.T) {
	t.Parallel()
	clustertest.SkipIfShort(t)
	clustertest.In(t, shared, "").Apply(contractCRD)
	for _, kind := range contractKinds {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			ns := newNamespace(t)
			for _, rule := range contractRules {
				t.Run(rule.name, func(t *testing.T) {
					rule.check(t, newContractSubject(t, ns.Name, kind, "rule-"+rule.name))
				})
			}
		})
	}
}

// The same checks on a Deployment show that they can fail, and that rule 3 asks no more than a Deployment gives.
func TestADeploymentBreaksTwoRulesOfTheContract(t *testing.T) {
	t.Parallel()
	ns := newNamespace(t)
	if err := contractOldBodies(newContractSubject(t, ns.Name, contractPeer, "old")); !apierrors.IsBadRequest(err) {
		t.Errorf("an old Scale body got %v, want 400", err)
	}
	if err := contractStatusChurn(newContractSubject(t, ns.Name, contractPeer, "churn")); !apierrors.IsConflict(err) {
		t.Errorf("a write after status churn got %v, want 409", err)
	}
	contractEveryVerb(t, newContractSubject(t, ns.Name, contractPeer, "verbs"))
}

func contractSaysAutoscalingV1(t *testing.T, s *contractSubject) {
	want := autoscalingv1.SchemeGroupVersion.WithKind("Scale")
	if got := s.is(2).GroupVersionKind(); got != want {
		t.Errorf("the body is a %s", got)
	}
	for _, legacy := range []bool{true, false} {
		client := discovery.NewDiscoveryClientForConfigOrDie(shared.Config)
		client.UseLegacyDiscovery = legacy
		_, lists, err := client.ServerGroupsAndResources()
		if !slices.ContainsFunc(lists, func(list *metav1.APIResourceList) bool {
			return list.GroupVersion == s.resource.GroupVersion().String() && slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool {
				return r.Name == s.resource.Resource+"/scale" && r.Group == want.Group && r.Version == want.Version && r.Kind == want.Kind
			})
		}) {
			t.Errorf("discovery (legacy: %t) has no %s for the subresource (%v)", legacy, want, err)
		}
	}

	var document spec3.OpenAPI
	clustertest.Eventually(t, func() error {
		body, err := shared.Kube.Discovery().RESTClient().Get().AbsPath("openapi/v3/apis", s.resource.GroupVersion().String()).DoRaw(t.Context())
		return errors.Join(err, json.Unmarshal(body, &document))
	})
	path := document.Paths.Paths[fmt.Sprintf("/apis/%s/namespaces/{namespace}/%s/{name}/scale", s.resource.GroupVersion(), s.resource.Resource)]
	for _, operation := range []*spec3.Operation{path.Get, path.Put, path.Patch} {
		ref := operation.Responses.StatusCodeResponses[http.StatusOK].Content["application/json"].Schema.Ref
		if !strings.HasSuffix(ref.String(), "/io.k8s.api.autoscaling.v1.Scale") {
			t.Errorf("OpenAPI says that %s answers %s", operation.OperationId, ref.String())
		}
	}
}

func contractOldBodies(s *contractSubject) error {
	for i, version := range []string{"extensions/v1beta1", "apps/v1beta1", "apps/v1beta2"} {
		replicas := int32(3 + i)
		scale, err := s.try(s.request("PUT", "scale").Body(fmt.Appendf(nil,
			`{"apiVersion":%q,"kind":"Scale","metadata":{"name":%q},"spec":{"replicas":%d},"status":{"selector":{"app":"x"},"targetSelector":"app!=x"}}`, version, s.name, replicas)))
		if err != nil {
			return err
		}
		if scale.APIVersion != "autoscaling/v1" {
			return fmt.Errorf("a body in %s was answered in %s", version, scale.APIVersion)
		}
		s.is(replicas)
	}
	return nil
}

func contractEveryVerb(t *testing.T, s *contractSubject) {
	uid := s.is(2).UID
	if want := s.object().UID; uid != want {
		t.Errorf("the Scale has UID %s, and its object %s", uid, want)
	}
	s.gives(3, s.put(3, fmt.Sprintf(`,"uid":%q`, uid)))
	s.gives(4, s.patch(types.MergePatchType, `{"spec":{"replicas":4}}`, "scale"))
	s.gives(5, s.patch(types.JSONPatchType, `[{"op":"test","path":"/spec/replicas","value":4},{"op":"replace","path":"/spec/replicas","value":5}]`, "scale"))
	s.gives(1, s.patch(types.StrategicMergePatchType, `{"spec":{"replicas":1}}`, "scale"))
	s.gives(3, s.patch(types.ApplyYAMLPatchType, contractAppliedScale(s, 3), "scale").Param("fieldManager", "test").Param("force", "true"))

	s.gives(9, s.put(9, "").Param("dryRun", "All"))
	s.gives(9, s.patch(types.MergePatchType, `{"spec":{"replicas":9}}`, "scale").Param("dryRun", "All"))
	s.refuses(http.StatusConflict, "UID", s.put(9, `,"uid":"another"`))
	s.refuses(http.StatusUnprocessableEntity, "spec.replicas", s.put(-1, ""))
	s.refuses(http.StatusBadRequest, "spec.replicas", s.request("PUT", "scale").Body(fmt.Appendf(nil, `{"metadata":{"name":%q},"spec":{"replicas":2147483648}}`, s.name)))
	s.is(3)

	table, err := contractSend[metav1.Table](s, s.request("GET", "scale").SetHeader("Accept", "application/json;as=Table;g=meta.k8s.io;v=v1"))
	clustertest.Must(t, err)
	var columns []string
	for _, column := range table.ColumnDefinitions {
		columns = append(columns, column.Name)
	}
	if len(columns) < 3 || !slices.Equal(columns[:3], []string{"Name", "Desired", "Available"}) || !slices.Equal(table.Rows[0].Cells[:2], []any{s.name, 3.0}) {
		t.Errorf("the table has the columns %v and the rows %v", columns, table.Rows)
	}

	s.gives(0, s.request("PUT", "scale").Body(fmt.Appendf(nil, `{"metadata":{"name":%q},"spec":{}}`, s.name)))
	s.is(0)
}

func contractAppliedScale(s *contractSubject, replicas int32) string {
	return fmt.Sprintf(`{apiVersion: autoscaling/v1, kind: Scale, metadata: {name: %s}, spec: {replicas: %d}}`, s.name, replicas)
}

func contractFieldOwners(_ *testing.T, s *contractSubject) {
	s.gives(3, s.put(3, "").Param("fieldManager", "hpa"))
	s.settle(3)
	s.refuses(http.StatusConflict, `"hpa"`, s.patch(types.ApplyYAMLPatchType, contractAppliedScale(s, 4), "scale").Param("fieldManager", "gitops"))
	s.is(3)
	s.gives(4, s.patch(types.ApplyYAMLPatchType, contractAppliedScale(s, 4), "scale").Param("fieldManager", "gitops").Param("force", "true"))
	s.gives(5, s.patch(types.ApplyYAMLPatchType, contractAppliedScale(s, 5), "scale").Param("fieldManager", "gitops"))
}

// contractAdmission has a webhook refuse a count of 7, and also a write that changes nothing.
func contractAdmission(t *testing.T, s *contractSubject) {
	port, err := shared.ServeTLS("contract-webhook", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		var old, scale autoscalingv1.Scale
		if json.NewDecoder(r.Body).Decode(&review) != nil || json.Unmarshal(review.Request.OldObject.Raw, &old) != nil || json.Unmarshal(review.Request.Object.Raw, &scale) != nil {
			http.Error(w, "no review of an update", http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{
			UID:     review.Request.UID,
			Allowed: scale.Name != s.name || (scale.Spec.Replicas != 7 && scale.Spec.Replicas != old.Spec.Replicas),
			Result: &metav1.Status{Code: http.StatusForbidden, Message: fmt.Sprintf("%s %s of %d to %s %s of %d",
				old.APIVersion, old.Kind, old.Spec.Replicas, scale.APIVersion, scale.Kind, scale.Spec.Replicas)},
		}
		_ = json.NewEncoder(w).Encode(review) // The server reports an answer that it did not get.
	}))
	clustertest.Must(t, err)
	caBundle, err := json.Marshal(shared.Config.CAData)
	clustertest.Must(t, err)
	s.ns.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: scale.contract.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: "https://localhost:%[2]d/", caBundle: %[3]s}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  rules: [{apiGroups: [%[4]s], apiVersions: ["*"], operations: [UPDATE], resources: ["*/scale"]}]
`, s.ns.Name, port, caBundle, s.resource.Group))
	defer s.ns.Kubectl("delete", "validatingwebhookconfiguration", s.ns.Name)
	clustertest.Eventually(t, func() error {
		if _, err := s.try(s.put(7, "").Param("dryRun", "All")); err == nil {
			return errors.New("the webhook is not yet called")
		}
		return nil
	})

	s.refuses(http.StatusForbidden, "autoscaling/v1 Scale of 2 to autoscaling/v1 Scale of 7", s.put(7, ""))
	s.refuses(http.StatusForbidden, "of 2 to autoscaling/v1 Scale of 7", s.patch(types.MergePatchType, `{"spec":{"replicas":7}}`, "scale"))
	s.refuses(http.StatusForbidden, "of 2 to autoscaling/v1 Scale of 2", s.put(2, ""))
	s.is(2)
	s.gives(3, s.put(3, ""))
}

func contractVersion(scale *autoscalingv1.Scale) string {
	return fmt.Sprintf(`,"resourceVersion":%q`, scale.ResourceVersion)
}

// contractStatusChurn writes from a Scale that was read before its pods arrived.
func contractStatusChurn(s *contractSubject) error {
	read := s.gives(3, s.put(3, ""))
	s.settle(3)
	s.must(s.patch(types.MergePatchType, `{"metadata":{"labels":{"churn":"1"}}}`))
	if _, err := s.try(s.put(4, contractVersion(read))); err != nil {
		return err
	}
	s.refuses(http.StatusConflict, "modified", s.put(5, contractVersion(read)))
	s.refuses(http.StatusConflict, "modified", s.patch(types.MergePatchType, `{"metadata":{"resourceVersion":"`+read.ResourceVersion+`"},"spec":{"replicas":5}}`, "scale"))
	s.refuses(http.StatusConflict, "modified", s.put(5, `,"resourceVersion":"1"`))
	s.refuses(http.StatusConflict, "modified", s.put(5, `,"resourceVersion":"999999999999"`))
	s.is(4)
	return nil
}

func contractRacingChanges(t *testing.T, s *contractSubject) {
	const writers, attempts = 4, 4
	var raised atomic.Int32
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for range attempts {
				scale, err := s.try(s.request("GET", "scale"))
				if err == nil {
					_, err = s.try(s.put(scale.Spec.Replicas+1, contractVersion(scale)))
				}
				if err == nil {
					raised.Add(1)
				} else if !apierrors.IsConflict(err) {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	if raised.Load() < attempts {
		t.Errorf("only %d writes succeeded", raised.Load())
	}
	s.is(2 + raised.Load())
}

func contractIdleWrite(t *testing.T, s *contractSubject) {
	s.gives(3, s.put(3, ""))
	s.settle(3)
	// Once the controllers have nothing more to say, a second of identical writes stores nothing.
	clustertest.Eventually(t, func() error {
		before := s.object().ResourceVersion
		clustertest.Consistently(t, time.Second, func() error {
			_, err := s.try(s.put(3, ""))
			return err
		})
		if after := s.object().ResourceVersion; after != before {
			return fmt.Errorf("the object went from version %s to %s", before, after)
		}
		return nil
	})
}

func contractSelector(t *testing.T, s *contractSubject) {
	fresh := *s
	fresh.name += "-fresh"
	s.ns.Apply(fresh.named(s.manifest))
	atCreation := fresh.is(2)
	s.gives(0, s.put(0, ""))
	s.settle(0)
	for _, scale := range []*autoscalingv1.Scale{atCreation, s.is(0)} {
		selector, err := labels.Parse(scale.Status.Selector)
		clustertest.Must(t, err)
		own := labels.Set{"app": scale.Name, "deploymentconfig": scale.Name}
		if strings.Contains(scale.Status.Selector, "!=") || !selector.Matches(own) || selector.Matches(labels.Set{"app": "another"}) {
			t.Errorf("%s has the selector %q", scale.Name, scale.Status.Selector)
		}
	}
	_, err := shared.Scales.Scales(s.ns.Name).Get(t.Context(), s.resource.GroupResource(), s.name, metav1.GetOptions{})
	clustertest.Must(t, err)
}

// contractNoInventedNumber leaves the outage of etcd, which needs a cluster of its own, to test/fault.
func contractNoInventedNumber(_ *testing.T, s *contractSubject) {
	other := *s
	other.name += "-unknown"
	other.refuses(http.StatusNotFound, other.name, other.request("GET", "scale"))
	other.refuses(http.StatusNotFound, other.name, other.put(1, ""))
	other.refuses(http.StatusNotFound, other.name, other.patch(types.ApplyYAMLPatchType, contractAppliedScale(&other, 1), "scale").Param("fieldManager", "test"))
	if s.unknown != "" {
		s.ns.Apply(other.named(s.unknown))
		other.refuses(http.StatusServiceUnavailable, "nowhere", other.request("GET", "scale"))
		other.refuses(http.StatusServiceUnavailable, "nowhere", other.put(1, ""))
	}
}

func contractBounds(_ *testing.T, s *contractSubject) {
	s.must(s.patch(types.MergePatchType, fmt.Sprintf(s.bounds, 2, 5)))
	s.refuses(http.StatusUnprocessableEntity, "maxReplicas", s.put(6, ""))
	s.refuses(http.StatusUnprocessableEntity, "minReplicas", s.put(0, ""))
	s.refuses(http.StatusUnprocessableEntity, "minReplicas", s.patch(types.MergePatchType, fmt.Sprintf(s.bounds, 6, 5)))
	if s.storesCount {
		s.refuses(http.StatusUnprocessableEntity, "maxReplicas", s.patch(types.MergePatchType, `{"spec":{"replicas":6}}`))
	}
	s.gives(3, s.put(3, ""))

	hpa, _ := s.asAutoscaler()
	hpa.gives(2, hpa.put(1, ""))
	hpa.gives(5, hpa.put(9, ""))
	s.must(s.patch(types.MergePatchType, fmt.Sprintf(s.bounds, 1, 4)))
	if s.storesCount {
		s.is(4)
		return
	}
	s.ns.Kubectl("wait", "--for=condition=OutOfBounds", "--timeout=2m", s.resource.GroupResource().String()+"/"+s.name)
	s.is(5)
}

func contractReportsClamp(t *testing.T, s *contractSubject) {
	const message = "asked for 9, kept 2: spec.maxReplicas is 2"
	s.must(s.patch(types.MergePatchType, fmt.Sprintf(s.bounds, 1, 2)))
	s.ns.Apply(s.named(fmt.Sprintf(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: NAME},
		spec: {minReplicas: 9, maxReplicas: 9, scaleTargetRef: {apiVersion: %s, kind: %s, name: NAME}}}`, s.resource.GroupVersion(), s.kind)))
	defer s.ns.Kubectl("delete", "hpa", s.name)

	hpa, warnings := s.asAutoscaler()
	clustertest.Eventually(t, func() error {
		hpa.gives(2, hpa.put(9, ""))
		hpa.gives(2, hpa.put(9, ""))
		events, err := shared.Kube.CoreV1().Events(s.ns.Name).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=ScaleClamped,involvedObject.name=" + s.name})
		if err != nil {
			return err
		}
		got := map[string]int32{}
		for _, event := range events.Items {
			got[event.InvolvedObject.Kind+": "+event.Message] += event.Count
		}
		if diff := cmp.Diff(map[string]int32{s.kind + ": " + message: 1, "HorizontalPodAutoscaler: " + message: 1}, got); diff != "" {
			return fmt.Errorf("the Events differ:\n%s", diff)
		}
		return nil
	})
	if !slices.Contains(warnings.All(), message) {
		t.Errorf("got the warnings %q, want %q", warnings.All(), message)
	}
}

func contractHistory(t *testing.T, s *contractSubject) {
	s.must(s.patch(types.MergePatchType, fmt.Sprintf(s.bounds, 1, 5)))
	var want []scalebridgev1.ScaleChange
	from := int32(2)
	for i := range int32(11) {
		to := 3 + i%2
		s.gives(to, s.put(to, ""))
		want = slices.Insert(want, 0, scalebridgev1.ScaleChange{User: shared.UserName, From: from, To: to, Requested: to, Reason: scalebridgev1.ScaleReasonRequested})
		from = to
	}
	hpa, _ := s.asAutoscaler()
	hpa.gives(5, hpa.put(8, ""))
	want = slices.Insert(want, 0, scalebridgev1.ScaleChange{User: cluster.HPAUser, From: from, To: 5, Requested: 8, Reason: scalebridgev1.ScaleReasonClamped})[:10]

	const forged = `{"metadata":{"labels":{"touched":"yes"}},"status":{"history":[]}}`
	s.must(s.patch(types.MergePatchType, forged))
	s.must(s.patch(types.MergePatchType, forged, "status"))
	s.gives(1, s.put(1, "").Param("dryRun", "All"))
	s.settle(5)

	got := s.object().Status.History
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(scalebridgev1.ScaleChange{}, "Time", "TargetVersion")); diff != "" {
		t.Fatalf("the history differs:\n%s", diff)
	}
	if got[0].Time.IsZero() {
		t.Error("a change has no time")
	}
	if s.kind != "ScaleTarget" {
		return
	}
	for i, older := range got[1:] {
		if order, err := resourceversion.CompareResourceVersion(got[i].TargetVersion, older.TargetVersion); err != nil || order <= 0 {
			t.Errorf("a change at the target's version %q follows one at %q (%v)", got[i].TargetVersion, older.TargetVersion, err)
		}
	}
}
