package migrate

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"scalebridge.dev/scalebridge/internal/cli/manifest"
	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	"scalebridge.dev/scalebridge/internal/deploymentconfig/rollout"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

const hookedConfig = `apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: web, namespace: shop}
spec:
  replicas: 2
  strategy:
    type: Recreate
    activeDeadlineSeconds: 90
    labels: {team: a, deploymentconfig: web}
    recreateParams:
      pre:
        failurePolicy: Retry
        execNewPod: {containerName: app, command: [./migrate], volumes: [data], env: [{name: A, value: hook}, {name: C, value: c}]}
      post:
        failurePolicy: Abort
        execNewPod: {containerName: proxy, command: [./warm]}
  template:
    metadata: {labels: {app: web}}
    spec:
      serviceAccountName: web
      initContainers: [{name: init, image: init}]
      volumes: [{name: data, emptyDir: {}}, {name: cache, emptyDir: {}}]
      containers:
      - {name: proxy, image: proxy}
      - name: app
        image: web
        args: [serve]
        readinessProbe: {tcpSocket: {port: 80}}
        resources: {requests: {cpu: 1}}
        volumeMounts: [{name: cache, mountPath: /cache}, {name: data, mountPath: /data}]
        env:
        - {name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: B, valueFrom: {resourceFieldRef: {containerName: app, resource: requests.cpu}}}
`

func TestAHooksJobRunsThePodThatTheHookRan(t *testing.T) {
	var config appsv1.DeploymentConfig
	if err := yaml.UnmarshalStrict([]byte(hookedConfig), &config); err != nil {
		t.Fatal(err)
	}
	output, _ := run(t, hookedConfig, Options{ToDeployment: true})
	documents := strings.Split(output, "---\n")
	if len(documents) != 3 {
		t.Fatalf("want a Deployment and two Jobs:\n%s", output)
	}
	for i, stage := range []rollout.Stage{rollout.Pre, rollout.Post} {
		var job batchv1.Job
		if err := yaml.UnmarshalStrict([]byte(documents[i+1]), &job); err != nil {
			t.Fatal(err)
		}
		rc := &corev1.ReplicationController{ObjectMeta: config.ObjectMeta, Spec: corev1.ReplicationControllerSpec{Template: config.Spec.Template}}
		want, err := revisions.NewHookPod(rc, &config.Spec.Strategy, stage)
		if err != nil {
			t.Fatal(err)
		}
		got := job.Spec.Template.Spec
		got.ActiveDeadlineSeconds = job.Spec.ActiveDeadlineSeconds
		if env := got.Containers[0].Env; env[len(env)-1].ValueFrom.FieldRef.FieldPath == "metadata.namespace" {
			env[len(env)-1].Value, env[len(env)-1].ValueFrom = job.Namespace, nil
		}
		if diff := cmp.Diff(want.Spec.String(), got.String()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", stage, diff)
		}
		if diff := cmp.Diff(want.Labels, job.Spec.Template.Labels); diff != "" {
			t.Errorf("%s: the pod's labels (-want +got):\n%s", stage, diff)
		}
		if job.Name != want.Name || (*job.Spec.BackoffLimit > 0) != (stage == rollout.Pre) {
			t.Errorf("got %s", documents[i+1])
		}
	}
}

func TestJobsLandWhereKubectlFindsThemWithTheAnnotationsAskedFor(t *testing.T) {
	asJSON, err := yaml.YAMLToJSON([]byte(hookedConfig))
	if err != nil {
		t.Fatal(err)
	}
	one := string(asJSON)
	for _, tc := range []struct {
		input, kinds, text string
		hooks              Hooks
	}{
		{input: hookedConfig + "---\nkind: Service\n", kinds: "Deployment Job Job Service", hooks: "helm", text: "helm.sh/hook: 'post-install,post-upgrade'"},
		{input: "--- !!map\n" + hookedConfig, kinds: "Deployment Job Job", hooks: "argocd", text: "argocd.argoproj.io/hook: PreSync"},
		{input: hookedConfig, kinds: "Deployment", hooks: "none"},
		{input: one, kinds: "List Deployment Job Job"},
		{input: "kind: DeploymentConfigList\napiVersion: v1\nitems: [" + one + "]", kinds: "DeploymentList Deployment Job Job"},
		{input: "kind: Template\nobjects: [" + strings.Replace(one, `"cpu":1`, `"cpu":"${CPU}"`, 1) + "]", kinds: "Template Deployment Job Job"},
		{input: strings.Replace(hookedConfig, "name: web,", "name: "+strings.Repeat("w", 58)+",", 1), kinds: "Deployment Job Job", text: " " + strings.Repeat("w", 53) + "-hook-post"},
	} {
		output, _ := run(t, tc.input, Options{ToDeployment: true, Hooks: tc.hooks})
		file, err := manifest.Parse("output", []byte(output))
		if err != nil {
			t.Fatal(err, output)
		}
		var kinds []string
		for _, object := range file.Objects() {
			kinds = append(kinds, object.Kind)
		}
		if strings.Join(kinds, " ") != tc.kinds || !strings.Contains(output, tc.text) {
			t.Errorf("want %s and %q, got:\n%s", tc.kinds, tc.text, output)
		}
	}
}

func TestAReferenceThatNoRuleKnowsIsListed(t *testing.T) {
	_, notes := run(t, "kind: Application\nspec: {ignoreDifferences: [{group: apps.openshift.io, kind: DeploymentConfig}]}", Options{ToDeployment: true})
	if !strings.Contains(notes, "spec.ignoreDifferences[0].kind still says DeploymentConfig") {
		t.Errorf("got %q", notes)
	}
}
