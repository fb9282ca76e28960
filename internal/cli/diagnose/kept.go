package diagnose

import (
	"fmt"
	"time"

	"scalebridge.dev/scalebridge/internal/keepcount/traces"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// keptLately is how long a kept write is news.
const keptLately = time.Hour

// keptWrites tells what keep-count has kept from the workload. To keep pods is its purpose, but to withhold
// pods that somebody asked for is a finding.
func (j *judge) keptWrites() {
	j.fact("the namespace's label %s keeps the count against applies", scalebridgev1.KeepCountLabel)
	path, kept := j.lastKept()
	var told string
	if kept != nil {
		told = fmt.Sprintf("%s, %s, and the count was kept at %d", kept.Wish(path), j.ago(kept.Time), kept.Kept)
		j.fact("%s", told)
	}
	if j.outOfSync() || kept == nil || j.since(kept.Time) > keptLately {
		return
	}
	if meant := kept.Until == traces.WhenHPAGoes && kept.Asked != nil; !meant || *kept.Asked <= max(j.Scale.Spec.Replicas, j.hpaLimits().Min.Replicas) {
		return
	}
	bounds := map[string]any{"minReplicas": *kept.Asked}
	if *kept.Asked > j.HPA.Spec.MaxReplicas {
		bounds["maxReplicas"] = *kept.Asked
	}
	j.find(Warning, Finding{
		Code: "CountKept", Cause: told + ", so the workload has fewer replicas than its manifest says",
		Remedy:   "if it needs that many, make that the HPA's minimum, here and in its manifest; if not, take the count out of the workload's manifest",
		Commands: []string{j.patchHPA(bounds)},
	})
}
