package migrate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"scalebridge.dev/scalebridge/internal/cli/manifest"
)

func run(t *testing.T, input string, options Options) (output, notes string) {
	t.Helper()
	file, err := manifest.Parse("app.yaml", []byte(input))
	if err != nil {
		t.Fatal(err)
	}
	for _, note := range Run([]*manifest.File{file}, options).Notes {
		notes += note.String() + "\n"
	}
	if output, err = file.Text(); err != nil {
		t.Fatal(err)
	}
	return output, notes
}

func config(image, spec string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: DeploymentConfig
metadata: {name: web}
spec:
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: %q}]}
  %s
`, image, spec)
}

func TestOnlyStaleAPIVersionsChange(t *testing.T) {
	const input = `# header
kind: Template
apiVersion: v1
objects:
    -   kind: DeploymentConfig
        apiVersion: "<v1|apps.openshift.io/v1>"  # ours
        spec: {replicas: "${{N}}"}
    -   {apiVersion: other.example.com/v1, kind: DeploymentConfig}
    -   kind: ConfigMap
        apiVersion: v1
        data:
            text: |
                apiVersion: v1
                kind: DeploymentConfig
---
---
apiVersion: <v1|apps.openshift.io/v1>
kind: DeploymentConfigList
items: []
---
kind: List
items:
- kind: HorizontalPodAutoscaler
  spec: {scaleTargetRef: {apiVersion: <extensions/v1beta1|apps/v1>, kind: Deployment, name: a}}
- kind: HorizontalPodAutoscaler
  spec: {scaleTargetRef: {<|apiVersion: apps.openshift.io/v1, >kind: DeploymentConfig, name: a}}
- kind: HorizontalPodAutoscaler
  spec: {scaleTargetRef: {apiVersion: v1, kind: ReplicationController, name: a}}
`
	var before, want strings.Builder
	for i, part := range strings.FieldsFunc(input, func(r rune) bool { return r == '<' || r == '>' }) {
		old, mended := part, part
		if i%2 == 1 {
			old, mended, _ = strings.Cut(part, "|")
		}
		before.WriteString(old)
		want.WriteString(mended)
	}
	for _, text := range []string{before.String(), want.String()} {
		got, notes := run(t, text, Options{})
		if diff := cmp.Diff(want.String(), got); diff != "" || notes != "" {
			t.Errorf("(-want +got):\n%s\nnotes: %s", diff, notes)
		}
	}
}

func TestADeploymentKeepsCommentsParametersAndPodLabels(t *testing.T) {
	got, notes := run(t, `kind: Template
objects:
# the application
- apiVersion: v1
  kind: DeploymentConfig
  metadata:
    name: ${NAME}
    uid: "1"
  spec:
    replicas: ${{N}} # by day
    selector:
      app: web
    triggers:
    - type: ConfigChange
    template:
      metadata:
        labels:
          app: web
  status: {}
- kind: HorizontalPodAutoscaler
  spec:
    scaleTargetRef:
      apiVersion: apps.openshift.io/v1
      kind: DeploymentConfig
      name: ${NAME}
`, Options{ToDeployment: true})
	const want = `kind: Template
objects:
# the application
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: ${NAME}
  spec:
    replicas: ${{N}} # by day
    selector:
      matchLabels:
        app: web
        deploymentconfig: '${NAME}'
    template:
      metadata:
        labels:
          app: web
          deploymentconfig: '${NAME}'
- kind: HorizontalPodAutoscaler
  spec:
    scaleTargetRef:
      apiVersion: apps/v1
      kind: Deployment
      name: ${NAME}
`
	if diff := cmp.Diff(want, got); diff != "" || notes != "" {
		t.Errorf("(-want +got):\n%s\nnotes: %s", diff, notes)
	}
}

func TestEverythingIsCarriedOverOrListed(t *testing.T) {
	const trigger = "triggers: [{type: ConfigChange}, {type: ImageChange, imageChangeParams: {automatic: true, containerNames: [app], from: {name: 'web:prod'}%s}}]"
	for name, tc := range map[string]struct {
		image, spec, registry string
		output, note          string
	}{
		"one limit":     {spec: "strategy: {rollingParams: {maxSurge: 50%}}", output: "maxSurge: 50%\n      maxUnavailable: 0\n"},
		"a zero limit":  {spec: "strategy: {rollingParams: {maxSurge: 0}}", output: "maxUnavailable: '25%'"},
		"timeout":       {spec: "strategy: {type: Recreate, recreateParams: {timeoutSeconds: 90}}", output: "progressDeadlineSeconds: 90", note: "does not roll back"},
		"hook":          {spec: "strategy: {type: Recreate, recreateParams: {mid: {execNewPod: {command: [x]}}}}", output: "type: Recreate", note: "app.yaml:8: DeploymentConfig web: the mid hook"},
		"custom":        {spec: "strategy: {type: Custom, customParams: {image: x}}", output: "RollingUpdate", note: "spec.strategy.customParams"},
		"test":          {spec: "test: true", note: "spec.test has no equivalent"},
		"no triggers":   {spec: "triggers: []", note: "no ConfigChange"},
		"bounds":        {spec: "maxReplicas: 3", note: "spec.maxReplicas has no equivalent"},
		"unknown field": {spec: "serviceName: x", note: "spec.serviceName is dropped"},
		"quoted count":  {spec: `replicas: "2"`, output: "replicas: 2\n", note: "now a number"},
		"wrong type":    {spec: "replicas: many", note: "will be refused: spec.replicas must be of type int32"},
		"mismatch":      {spec: "selector: {app: other}", note: "will be refused: spec.template.metadata.labels"},
		"blank image":   {image: " ", spec: fmt.Sprintf(trigger, ""), output: triggersAnnotation, note: "will not run: spec.template.spec.containers[0].image"},
		"last image":    {image: " ", spec: fmt.Sprintf(trigger, ", lastTriggeredImage: r/web"), output: "image: r/web", note: "now runs r/web"},
		"registry":      {spec: fmt.Sprintf(trigger, ""), registry: "r.example.com", output: "r.example.com/shop/web:prod", note: "ImageChange"},
		"pinned":        {spec: "\n---\nkind: Service\nspec: {selector: {deployment: web-3}}", note: "selects one revision"},
		"absent config": {spec: "\n---\nkind: HorizontalPodAutoscaler\nspec: {scaleTargetRef: {kind: DeploymentConfig, name: db}}", note: "db is not among these files"},
	} {
		t.Run(name, func(t *testing.T) {
			if tc.image == "" {
				tc.image = "web"
			}
			output, notes := run(t, config(tc.image, tc.spec), Options{ToDeployment: true, ImageStreamRegistry: tc.registry, Namespace: "shop"})
			const refused = "will be refused"
			if !strings.Contains(output, tc.output) || !strings.Contains(notes, tc.note) || (notes == "") != (tc.note == "") ||
				strings.Contains(notes, refused) != strings.Contains(tc.note, refused) {
				t.Errorf("want %q and the note %q, got:\n%s\n%s", tc.output, tc.note, output, notes)
			}
		})
	}
}

func TestAMendedConfigIsCheckedByTheServersRules(t *testing.T) {
	if _, notes := run(t, config("web", "strategy: {type: Custom}"), Options{}); !strings.Contains(notes, "app.yaml:8: DeploymentConfig web: will be refused: spec.strategy") {
		t.Errorf("got notes %q", notes)
	}
}
