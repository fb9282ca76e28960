package deploymentconfig

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

const (
	// Configs whose count flaps share this budget. Beyond it they wait until the count has settled:
	// each count on the way would only have the host start and stop pods. Without it, a GET and
	// PUT took 19% more of the server's CPU time, with 16 clients on 32 configs: the mean of three
	// pairs of runs, which ranged from 15% less to 64% more.
	flapSyncsPerSecond = 10
	flapSyncBurst      = 20
	// flapWindow is at least 2 s, since the history keeps whole seconds.
	flapWindow = 3 * time.Second
)

// rateLimited reports whether the sync has to wait for the budget. One that would change the
// Available condition never does.
func (p *pass) rateLimited() bool {
	status := &p.config.Status
	i := indexOf(status, appsv1.DeploymentAvailable)
	upToDate := i >= 0 && (status.Conditions[i].Status == corev1.ConditionTrue) == p.available()
	return upToDate && flapping(p.config, p.now) && !p.flapSyncs.Allow()
}

// flapping reports whether a config's count has just changed twice. No HPA does that.
func flapping(config *appsv1.DeploymentConfig, now time.Time) bool {
	history := config.Status.History
	// The clock of the replica that made the entry may be ahead.
	return len(history) >= 2 && now.Sub(history[1].Time.Time).Abs() < flapWindow
}
