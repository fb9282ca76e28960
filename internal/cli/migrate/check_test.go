package migrate

import (
	"strings"
	"testing"
)

func TestAVariableIsNoFaultAndHidesNoOther(t *testing.T) {
	const input = `apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: web, namespace: $(NAMESPACE), labels: {team: $(TEAM)}}
spec:
  replicas: $(REPLICAS)
  selector: {app: $(APP)}
  strategy: {type: Rolling, rollingParams: {maxSurge: $(SURGE)}}
  template:
    metadata: {labels: {app: $(APP)}}
    spec:
      volumes: [{name: $(VOLUME), persistentVolumeClaim: {claimName: $(APP)-data}}]
      containers:
      - name: $(APP)
        image: $(REGISTRY)/web
        args: [--pod=$(POD)]
        ports: [{name: $(PORT_NAME), containerPort: $(PORT)}]
        resources: {requests: {cpu: $(CPU)}, limits: {memory: "${MEMORY}"}}
        volumeMounts: [{name: $(VOLUME), mountPath: /data}]
        env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: $(APP)-secret, key: $(KEY)}}}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {scaleTargetRef: {apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, name: $(WORKLOAD)}}
`
	for _, options := range []Options{{}, {ToDeployment: true}} {
		output, notes := run(t, input, options)
		if notes != "" || strings.Count(output, "$(") != strings.Count(input, "$(") {
			t.Errorf("%+v: got the notes\n%s\nand\n%s", options, notes, output)
		}
		for fault, want := range map[[2]string]string{
			{"{name: $(VOLUME), mountPath", "{name: absent, mountPath"}: "no volume of that name",
			{"$(APP)-secret", "Not_A_Name"}:                             "secretKeyRef.name",
			{", mountPath: /data", ""}:                                  "mountPath",
			{"$(PORT)", "http"}:                                         "must be of type int32",
		} {
			if _, notes := run(t, strings.Replace(input, fault[0], fault[1], 1), options); !strings.Contains(notes, want) {
				t.Errorf("%+v, with %q: want %q in %q", options, fault[1], want, notes)
			}
		}
	}
}
