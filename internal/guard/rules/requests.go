package rules

import corev1 "k8s.io/api/core/v1"

// MissingRequest returns the error with which the HPA fails a Utilization metric because of this
// pod, and the container that lacks the request, if one does. container is empty for a whole pod.
func MissingRequest(pod *corev1.Pod, container string, name corev1.ResourceName) (lacking string, err error) {
	if _, err = requestOf(pod, container, name); err == nil {
		return "", nil
	}
	for _, c := range longRunningContainers(pod) {
		if _, own := requestOf(pod, c.Name, name); own != nil && (container == "" || container == c.Name) {
			return c.Name, err
		}
	}
	return "", err
}
