package diagnose

import (
	"fmt"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"scalebridge.dev/scalebridge/internal/cli/argocd"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

var plainPath = regexp.MustCompile(`^(\.[\w-]+)+$`)

// Deployed returns the workload as Argo CD knows it. There must be one.
func (f *Facts) Deployed() argocd.Workload {
	w := argocd.Workload{Object: f.Workload, GroupKind: f.Workload.GroupVersionKind().GroupKind()}
	if ref := f.HPA.Spec.ScaleTargetRef; ref.Kind == "DeploymentConfig" {
		w.GroupKind = schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind() // It is served in two groups.
	}
	if path, kept := f.lastKept(); kept != nil && plainPath.MatchString(path) {
		w.Pointer = strings.ReplaceAll(path, ".", "/")
	} else if _, found, _ := unstructured.NestedFieldNoCopy(f.Workload.Object, "spec", "replicas"); found && f.component() == "" {
		w.Pointer = "/spec/replicas"
	}
	return w
}

// argoProtects reports whether Argo CD deploys the workload, and never writes its count.
func (j *judge) argoProtects() bool {
	return j.Application != nil && j.Application.Protects(j.Deployed())
}

// applicationRemedy completes a finding with the settings under which Argo CD leaves a count alone.
func (j *judge) applicationRemedy(finding Finding) Finding {
	const settings = "list the count in ignoreDifferences, with the sync option RespectIgnoreDifferences=true"
	app := j.Application
	if app == nil {
		finding.Remedy = "in the Application, which could not be read, " + settings
		return finding
	}
	name := kubectlName(argocd.Kind, app.Name)
	finding.Commands = []string{kubectlIn(app.Namespace, "get", name, "-o", "yaml")}
	switch owner := metav1.GetControllerOf(app); {
	case owner != nil:
		finding.Remedy = fmt.Sprintf("in the template of %s %s, which writes Application %s, %s", owner.Kind, owner.Name, app.Name, settings)
	case j.Deployed().Pointer == "":
		finding.Remedy = fmt.Sprintf("in Application %s, %s", app.Name, settings)
	default:
		finding.Remedy = fmt.Sprintf("in Application %s, here and in its manifest, %s", app.Name, settings)
		finding.Commands = []string{kubectlIn(app.Namespace, "patch", name, "--type=json", "-p", encode(app.ProtectingPatch(j.Deployed())))}
	}
	return finding
}

// outOfSync finds an Application that syncs in vain, because keep-count keeps the count from it. It reports whether it has.
func (j *judge) outOfSync() bool {
	app := j.Application
	if j.Workload == nil || app != nil && app.Ignores(j.Deployed()) {
		return false
	}
	_, kept := j.lastKept()
	byArgo := kept != nil && toolCalled(kept.Manager) == argoCD
	inGit := j.appliedCount()
	if inGit == nil && byArgo && !kept.Dropped || j.component() != "" && byArgo {
		inGit = kept.Asked
	}
	finding := Finding{Code: "ApplicationOutOfSync"}
	switch notice := j.lastNotice("CountKept"); {
	case inGit == nil || *inGit == j.Scale.Spec.Replicas:
		return false
	case app == nil:
		// Where Argo CD runs in another cluster, only its repeated syncs tell.
		if !byArgo || notice == nil || notice.Count < 2 || j.since(kept.Time) > keptLately {
			return false
		}
		finding.Commands = []string{j.kubectl("get", "events", "--field-selector", "reason=CountKept,involvedObject.name="+j.HPA.Name)}
		finding.Cause = "Argo CD syncs again and again, as it does while an Application is OutOfSync"
	case app.OutOfSync(j.Deployed()):
		finding.Cause = fmt.Sprintf("Argo CD's Application %s is OutOfSync, and no sync will end that", app.Name)
	default:
		finding.Cause = fmt.Sprintf("Argo CD's Application %s can go OutOfSync whenever the HPA moves", app.Name)
	}
	finding.Cause += fmt.Sprintf(": Git has %d, the label %s keeps the HPA's %d, and no ignoreDifferences covers the count", *inGit, scalebridgev1.KeepCountLabel, j.Scale.Spec.Replicas)
	finding = j.applicationRemedy(finding)
	finding.Remedy += "; or else take the count out of the manifest in Git"
	j.find(Warning, finding)
	return true
}
