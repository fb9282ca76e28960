package e2e

import (
	"fmt"
	"strings"
	"testing"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

func TestADraftedProfileScalesItsObjectAsPrinted(t *testing.T) {
	u := newPluginUser(t)
	f := &targetFixture{Namespace: u.Namespace, t: t, group: u.Name + ".example.com"}
	u.Apply(strings.ReplaceAll(f.example("pipeline-crd.yaml"), "example.com", f.group))
	u.Apply(fmt.Sprintf("{apiVersion: %s/v1, kind: Pipeline, metadata: {name: video}, spec: {stages: [{name: decode, workers: 2}, {name: encode, workers: 1}]}}", f.group))
	pipeline := "pipelines." + f.group + "/video"
	owner := fmt.Sprintf(`{"metadata": {"ownerReferences": [{"apiVersion": "%s/v1", "kind": "Pipeline", "name": "video", "uid": %q}]}}`,
		f.group, u.Kubectl("get", pipeline, "-o=jsonpath={.metadata.uid}"))
	for stage, pods := range map[string]int{"decode": 2, "encode": 1} {
		f.runPods("video-"+stage, "pipeline: video, stage: "+stage, pods)
		u.Kubectl("patch", "deployment/video-"+stage, "--patch", owner)
	}

	draft := u.must("profile", pipeline).Stdout
	pluginWantText(t, draft, "decode: count 2, pods 2\n", "encode: count 1, pods 1\n")
	profile, _, _ := strings.Cut(draft, "\n---\n")
	grant := fmt.Sprintf(`--set 'targets.pipelines\.%s=Patch'`, strings.ReplaceAll(f.group, ".", `\.`))
	pluginWantText(t, draft, grant)

	t.Log("Without the rule, adopt prints the same chart value.")
	u.Apply(profile)
	u.Apply(pluginHPA("video", fmt.Sprintf("{apiVersion: %s/v1, kind: Pipeline, name: video}", f.group), pluginCPU))
	clustertest.Eventually(t, func() error {
		if result := u.run("adopt", "hpa/video", "--component=decode", "--timeout=2s"); result.ExitCode != 2 || !strings.Contains(result.Stderr, grant) {
			return fmt.Errorf("want exit code 2 and %s: %s", grant, result)
		}
		return nil
	})

	if result := u.TryKubectl(draft, "apply", "-f", "-"); result.ExitCode != 0 {
		t.Fatal(result)
	}
	u.Apply(targetManifest("decode", f.group+"/v1", "Pipeline", "video", "component: decode"))
	if status := f.waitForCount("decode", 2).Status; len(u.Pods(status.Selector)) != 2 {
		t.Errorf("the selector %s does not match the stage's 2 pods", status.Selector)
	}
	u.Kubectl("scale", "scaletarget/decode", "--replicas=5")
	if got := u.Kubectl("get", pipeline, "-o=jsonpath={.spec.stages[*].workers}"); got != "5 1" {
		t.Errorf("the stages have %q workers, want 5 and 1", got)
	}
}
