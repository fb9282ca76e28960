package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
	"scalebridge.dev/scalebridge/test/cluster/kubelet"
	"scalebridge.dev/scalebridge/test/cluster/tools"
)

// pluginFollowed has the codes of the findings whose fix a test has run.
var pluginFollowed sync.Map

// pluginCodesWithoutAFix only come with commands that look.
var pluginCodesWithoutAFix = []string{
	"ControllerFails", "DecreaseWaiting", "ExtraPods", "GroupConflict", "GroupDegraded", "GroupUnsatisfiable", "GuardUnchecked", "HoldNotInForce", "KindNotServed", "MetricUnavailable",
	"NoPods", "PodsFail", "PodsNotCreated", "PodsNotReady", "PodsPending", "RevisionNotReady", "RevisionOverloaded", "ScaleUnavailable", "WebhookUnavailable",
}

// allAdviceWasFollowed holds a run of every test against the manual's table of findings.
func allAdviceWasFollowed() error {
	root, err := tools.Root()
	if err != nil {
		return err
	}
	manual, err := os.ReadFile(filepath.Join(root, "docs", "kubectl-plugin.md"))
	if err != nil {
		return err
	}
	_, table, _ := strings.Cut(string(manual), "### Findings")
	table, _, _ = strings.Cut(table, "\n#")
	rows := regexp.MustCompile("(?m)^\\| `([\\w`, ]+)` \\|").FindAllStringSubmatch(table, -1)
	if len(rows) == 0 {
		return errors.New("the manual has no table of findings")
	}
	for _, row := range rows {
		for code := range strings.SplitSeq(row[1], "`, `") {
			if _, followed := pluginFollowed.Load(code); !followed && !slices.Contains(pluginCodesWithoutAFix, code) {
				err = errors.Join(err, fmt.Errorf("no test follows the advice of %s", code))
			}
		}
	}
	return err
}

// follows runs command lines, by default all of a finding's, and checks that the finding goes and that
// the namespace never has fewer ready pods than before. Unlike mends, it allows other findings to stay.
func (u pluginUser) follows(name string, finding pluginFinding, lines ...string) {
	u.t.Helper()
	if len(lines) == 0 {
		lines = finding.Commands
	}
	u.cures(name, finding, func() {
		for _, line := range lines {
			u.paste(line)
		}
	})
}

// followsByEditing answers the editor that a finding's last command opens with a script for sed.
func (u pluginUser) followsByEditing(name string, finding pluginFinding, script string) {
	u.t.Helper()
	u.follows(name, finding, fmt.Sprintf(`KUBE_EDITOR="sed -i -e '%s'" %s`, script, finding.Commands[len(finding.Commands)-1]))
}

// cures is follows for advice that takes more than pasting.
func (u pluginUser) cures(name string, finding pluginFinding, act func()) {
	u.t.Helper()
	pluginFollowed.Store(finding.Code, true)
	u.keepsReadyPods(func() {
		act()
		clustertest.Eventually(u.t, func() error {
			report, result := u.explain(name, false)
			if report.Status == "" || report.Status == "Unknown" || slices.ContainsFunc(report.findings(), func(f pluginFinding) bool { return f.Code == finding.Code }) {
				return fmt.Errorf("want a report without %s, after %q: %s", finding.Code, finding.Commands, result)
			}
			return nil
		})
	})
}

// keepsReadyPods checks every state that the namespace's pods go through while act runs.
func (u pluginUser) keepsReadyPods(act func()) {
	u.t.Helper()
	pods := u.Cluster.Kube.CoreV1().Pods(u.Name)
	list := func() (versions map[string]string, ready map[string]bool, version string) {
		all, err := pods.List(u.t.Context(), metav1.ListOptions{})
		clustertest.Must(u.t, err)
		versions, ready = map[string]string{}, map[string]bool{}
		for _, pod := range all.Items {
			if versions[pod.Name] = pod.ResourceVersion; kubelet.IsReady(&pod) {
				ready[pod.Name] = true
			}
		}
		return versions, ready, all.ResourceVersion
	}
	versions, ready, version := list()
	before := len(ready)
	ctx, cancel := context.WithCancel(u.t.Context())
	defer cancel()
	events, err := pods.Watch(ctx, metav1.ListOptions{ResourceVersion: version})
	clustertest.Must(u.t, err)

	act()

	for final, _, _ := list(); !maps.Equal(versions, final); {
		event := <-events.ResultChan()
		pod, ok := event.Object.(*corev1.Pod)
		if !ok {
			u.t.Fatalf("the watch of pods ended with %+v", event)
		}
		delete(ready, pod.Name)
		if versions[pod.Name] = pod.ResourceVersion; event.Type == watch.Deleted {
			delete(versions, pod.Name)
		} else if kubelet.IsReady(pod) {
			ready[pod.Name] = true
		}
		if len(ready) < before {
			u.t.Fatalf("%d pods were ready before the advice was followed, and only %d without %s", before, len(ready), pod.Name)
		}
	}
}

var pluginLookingCommand = regexp.MustCompile(`^kubectl (get|describe|top|logs|api-resources|scalebridge (explain|profile)) `)

// looks runs the commands of a finding that has no fix to offer, and returns what they print.
func (u pluginUser) looks(finding pluginFinding) (output string) {
	u.t.Helper()
	for _, line := range finding.Commands {
		if !pluginLookingCommand.MatchString(line) {
			u.t.Fatalf("%s should only look, and advises: %s", finding.Code, line)
		}
		output += u.paste(line).Stdout
	}
	return output
}
