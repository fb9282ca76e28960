package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// groupSite is a namespace in which a test keeps groups or their members.
type groupSite struct {
	*clustertest.Namespace
	t *testing.T
}

func newGroupSite(t *testing.T) groupSite {
	t.Helper()
	return groupSite{newNamespace(t), t}
}

// groupManifest is a group whose spec has the given fields and members, all in YAML's flow style.
func groupManifest(name, fields string, members ...string) string {
	if fields != "" {
		fields += ", "
	}
	return fmt.Sprintf("apiVersion: scalebridge.dev/v1\nkind: ScaleGroup\nmetadata: {name: %s}\nspec: {%smembers: [%s]}", name, fields, strings.Join(members, ", "))
}

// groupMember is a member named like its Deployment.
func groupMember(name string, fields ...string) string {
	return groupMemberOf("apps/v1", "Deployment", name, fields...)
}

func groupMemberOf(apiVersion, kind, name string, fields ...string) string {
	return fmt.Sprintf("{%s}", strings.Join(append(fields, "name: "+name, fmt.Sprintf("targetRef: {apiVersion: %s, kind: %s, name: %s}", apiVersion, kind, name)), ", "))
}

func groupMirror(deployment string) string {
	return fmt.Sprintf("policy: Observe, mirrorTo: {apiVersion: apps/v1, kind: Deployment, name: %s}", deployment)
}

func groupWorkload(apiVersion, kind, name, replicas string) string {
	selector := fmt.Sprintf("{matchLabels: {app: %s}}", name)
	if kind == "DeploymentConfig" {
		selector = fmt.Sprintf("{app: %s}", name)
	}
	return fmt.Sprintf(`
apiVersion: %s
kind: %s
metadata: {name: %s}
spec:
  replicas: %s
  selector: %s
  template:
    metadata: {labels: {app: %[3]s}}
    spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 200m, memory: 100Mi}}}]}
`, apiVersion, kind, name, replicas, selector)
}

func (s groupSite) applyExample(name string) {
	s.t.Helper()
	s.Apply(clustertest.ReadFile(s.t, clustertest.Path(s.t, "artifacts/examples/scalegroup-"+name+".yaml")))
}

// deploy creates Deployments from a list such as "a=1 b=2".
func (s groupSite) deploy(counts string) {
	s.t.Helper()
	for count := range strings.FieldsSeq(counts) {
		name, replicas, _ := strings.Cut(count, "=")
		s.Apply(groupWorkload("apps/v1", "Deployment", name, replicas))
	}
}

// hasCounts checks the Deployments in a list such as "a=1 b=2".
func (s groupSite) hasCounts(want string) error {
	var got []string
	for count := range strings.FieldsSeq(want) {
		name, _, _ := strings.Cut(count, "=")
		scale, err := s.Cluster.Kube.AppsV1().Deployments(s.Name).GetScale(s.t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		got = append(got, fmt.Sprintf("%s=%d", name, scale.Spec.Replicas))
	}
	if strings.Join(got, " ") != want {
		return fmt.Errorf("the Deployments are at %s, want %s", got, want)
	}
	return nil
}

func (s groupSite) awaitCounts(want string) {
	s.t.Helper()
	clustertest.Eventually(s.t, func() error { return s.hasCounts(want) })
}

func (s groupSite) group(name string) (*scalebridgev1.ScaleGroup, error) {
	return s.Client.Scalebridge.ScalebridgeV1().ScaleGroups(s.Name).Get(s.t.Context(), name, metav1.GetOptions{})
}

func (s groupSite) trySetTotal(name string, total int32) error {
	scale := &autoscalingv1.Scale{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: autoscalingv1.ScaleSpec{Replicas: total}}
	_, err := s.Client.Scalebridge.ScalebridgeV1().ScaleGroups(s.Name).UpdateScale(s.t.Context(), name, scale, metav1.UpdateOptions{})
	return err
}

func (s groupSite) setTotal(name string, total int32) {
	s.t.Helper()
	clustertest.Must(s.t, s.trySetTotal(name, total))
}

// shows checks a group against a text such as "9: a=6 b=3(stale) Degraded/MemberStale": the count
// of its Scale or 503, each member's desired count or "?", and every condition that means trouble.
func (s groupSite) shows(name, want string) error {
	group, err := s.group(name)
	if err != nil {
		return err
	}
	got := "503:"
	if scale, err := s.Client.Scalebridge.ScalebridgeV1().ScaleGroups(s.Name).GetScale(s.t.Context(), name, metav1.GetOptions{}); err == nil {
		got = fmt.Sprintf("%d:", scale.Spec.Replicas)
	} else if !apierrors.IsServiceUnavailable(err) {
		return err
	}
	for _, member := range group.Status.Members {
		count := "?"
		if member.DesiredReplicas != nil {
			count = fmt.Sprint(*member.DesiredReplicas)
		}
		got += " " + member.Name + "=" + count
		if member.Stale && member.StaleSince != nil {
			got += "(stale)"
		}
	}
	for _, conditionType := range []string{scalebridgev1.ConditionDegraded, scalebridgev1.ConditionUnsatisfiable, scalebridgev1.ConditionConflict} {
		if c := meta.FindStatusCondition(group.Status.Conditions, conditionType); c != nil && c.Status == metav1.ConditionTrue {
			got += " " + c.Type + "/" + c.Reason
		}
	}
	if got != want {
		return fmt.Errorf("the group %s shows %q, want %q; its conditions are %+v", name, got, want, group.Status.Conditions)
	}
	return nil
}

// await waits until the controller has seen a group's spec, and it shows what is wanted.
func (s groupSite) await(name, want string) (group *scalebridgev1.ScaleGroup) {
	s.t.Helper()
	clustertest.Eventually(s.t, func() (err error) {
		if err := s.shows(name, want); err != nil {
			return err
		}
		if group, err = s.group(name); err == nil && group.Status.ObservedGeneration != group.Generation {
			return fmt.Errorf("generation %d has not been observed", group.Generation)
		}
		return err
	})
	return group
}

func (s groupSite) awaitMessage(name, conditionType, part string) {
	s.t.Helper()
	clustertest.Eventually(s.t, func() error {
		group, err := s.group(name)
		if err != nil {
			return err
		}
		if c := meta.FindStatusCondition(group.Status.Conditions, conditionType); c == nil || !strings.Contains(c.Message, part) {
			return fmt.Errorf("%s is %+v, want a message with %q", conditionType, c, part)
		}
		return nil
	})
}

// refused checks that an error has a status code, and a part in its message.
func (s groupSite) refused(err error, code int32, part string) {
	s.t.Helper()
	if status := apierrors.APIStatus(nil); !errors.As(err, &status) || status.Status().Code != code || !strings.Contains(err.Error(), part) {
		s.t.Errorf("got %v, want %d and %q", err, code, part)
	}
}
