package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"scalebridge.dev/scalebridge/test/cluster/clustertest"
)

// tells waits until web's timeline matches a pattern. It has a line for each entry, such as "Stored 1>2 by the HPA: REASON MESSAGE".
func (u pluginUser) tells(pattern string) (lines string) {
	u.t.Helper()
	clustertest.Eventually(u.t, func() error {
		var past struct {
			Entries []struct {
				Type, By, Reason, Message string
				From, To, Asked           json.Number
				Times                     int
			}
		}
		clustertest.Must(u.t, json.Unmarshal([]byte(u.must("timeline", "hpa/web", "-o", "json").Stdout), &past))
		lines = ""
		for _, e := range past.Entries {
			counts := map[string]string{"Stored": fmt.Sprintf(" %s>%s", e.From, e.To), "Asked": fmt.Sprintf(" %s x%d", e.Asked, max(e.Times, 1))}[e.Type]
			lines += fmt.Sprintf("%s%s by %s: %s %s\n", e.Type, counts, e.By, e.Reason, e.Message)
		}
		if !regexp.MustCompile("(?s)" + pattern).MatchString(lines) {
			return fmt.Errorf("want %q in:\n%s", pattern, lines)
		}
		return nil
	})
	return lines
}

func TestTimelineTellsWhatWasStoredFromWhatWasAskedFor(t *testing.T) {
	// It is not parallel: all HPAs share one queue of Events, which drops what it has no room for.
	t.Run("an operator resets it once", func(t *testing.T) {
		u := newPluginUser(t)
		u.deploy(1)
		u.loadFor(2)
		u.tells("Stored 1>2 by the HPA: SuccessfulRescale cpu")
		reset := func(release int) clustertest.Result {
			return u.TryKubectl("", "patch", "deployment/web", "--field-manager=shop-operator", "-p", fmt.Sprintf(`{"spec":{"replicas":1,"revisionHistoryLimit":%d}}`, release))
		}
		reset(1)
		// A busy Deployment controller may never see the 1.
		u.tells("Stored 1>2 by the HPA.*Stored 2>1? by shop-operator.*Stored 1?>2 by the HPA")
		u.WaitForReadyPods("app=web", 2)
		u.mendsFirst(u.finds("web", "CountIsReset", "shop-operator"), "scalebridge.dev/keep-count=enabled")
		pluginWantText(t, reset(2).Stderr, "stays at 2")
		u.tells("Asked 1 x1 by shop-operator")
	})
	t.Run("a hold", func(t *testing.T) {
		u := newPluginUser(t)
		u.deploy(1)
		u.Apply(clustertest.HoldManifest("sale", "targetRef: "+pluginDeploymentRef+", minReplicas: 3, reason: from 7 to 9"))
		lines := u.tells(`Stored 1>3 by Scalebridge: HoldRaised.*Asked 1 x([2-9]|\d\d+) by the HPA: HoldKept`)
		if _, held, _ := strings.Cut(lines, "HoldKept"); strings.Contains(held, "Stored") || strings.Contains(lines, "7>9") {
			t.Errorf("the count has stayed at 3:\n%s", lines)
		}
		u.Kubectl("delete", "scalehold/sale")
		u.tells(`HoldKept.*Stored 3>1 by the HPA`)
	})
	for _, way := range []string{"label", "ScaleTarget", "twin"} {
		t.Run("a rollout, with a "+way, func(t *testing.T) {
			u := newPluginUser(t)
			if way == "label" {
				u.Label("scalebridge.dev/guard", "enabled")
			}
			u.deployInflatable()
			if way == "ScaleTarget" {
				u.must("adopt", "hpa/web")
			}
			u.Kubectl("set", "image", "deployment/web", "app=web:2")
			if way == "twin" {
				if lines := u.tells(`Rollout [^\n]*revision 2.*Stored \d+>12 by the HPA: SuccessfulRescale memory`); strings.Contains(lines, "Asked") {
					t.Errorf("nothing was held:\n%s", lines)
				}
				return
			}
			lines := u.tells(`Rollout [^\n]*revision 2.*Asked 5 x([3-9]|\d\d+) by the HPA: ScaleGuarded asked for 5, kept 4`)
			if strings.Contains(lines, ">5") || strings.Count(lines, "Asked 5") != 1 {
				t.Errorf("want the held writes in one line, and none as stored:\n%s", lines)
			}
			pluginWantText(t, u.must("timeline", "hpa/web").Stdout, "asked 5", "times, until", "Events: to ")
		})
	}
}
