package serving

import (
	"cmp"
	"strconv"
	"time"
)

// The settings of Knative's autoscalers are in this ConfigMap.
const ConfigNamespace, ConfigName = "knative-serving", "config-autoscaler"

const (
	classAnnotation = "autoscaling.knative.dev/class"
	ownClass        = "kpa.autoscaling.knative.dev"
)

// Config is the data of that ConfigMap. Without any, Knative's defaults apply.
type Config map[string]string

// WindowOf returns a Revision's stable window.
func (c Config) WindowOf(r *Revision) time.Duration {
	return cmp.Or(r.Window, ParseWindow(c["stable-window"]), DefaultWindow)
}

// KeepsOnePod reports whether Knative's autoscaler answers a count of 0 with 1. One of the HPA class never does.
func (c Config) KeepsOnePod(r *Revision) bool {
	scalesToZero, err := strconv.ParseBool(c["enable-scale-to-zero"])
	return err == nil && !scalesToZero && cmp.Or(r.class, c["pod-autoscaler-class"], ownClass) == ownClass
}
