package autoscalers

import "k8s.io/apiserver/pkg/authentication/serviceaccount"

// IsKEDA reports whether a user is KEDA's operator, in whichever namespace that is installed. Its own writes
// restore, pause, wake or stop a workload. None is computed from pods, and no HPA's behavior applies to them.
func IsKEDA(user string) bool {
	_, name, err := serviceaccount.SplitUsername(user)
	return err == nil && name == "keda-operator"
}
