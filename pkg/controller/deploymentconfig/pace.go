package deploymentconfig

import (
	"time"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

const (
	// Writes of status that bring only new numbers share this budget. Beyond it they wait and merge,
	// so that a storm of scalings does not double its own load on the store. It is the controller
	// manager's default, at which the ReplicationControllers' own numbers change.
	countWritesPerSecond = 20
	countWriteBurst      = 30

	// Configs whose count flaps share this budget. Beyond it they wait until the count has settled:
	// each count on the way would only have the host start and stop pods.
	flapSyncsPerSecond = 10
	flapSyncBurst      = 20
	// flapWindow is at least 2 s, since the history keeps whole seconds.
	flapWindow = 3 * time.Second
)

// flapping reports whether a config's count has just changed twice. No HPA does that.
func flapping(config *appsv1.DeploymentConfig, now time.Time) bool {
	history := config.Status.History
	// The clock of the replica that made the entry may be ahead.
	return len(history) >= 2 && now.Sub(history[1].Time.Time).Abs() < flapWindow
}
