package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// DeploymentRequest asks the instantiate subresource for a new revision.
type DeploymentRequest struct {
	metav1.TypeMeta `json:",inline"`

	// name is the name of the config.
	Name string `json:"name"`
	// latest resolves the config's image triggers first.
	// +optional
	Latest bool `json:"latest"`
	// force starts a revision even if no trigger fires.
	// +optional
	Force bool `json:"force"`
	// excludeTriggers are the types of trigger to leave out.
	// +optional
	// +listType=atomic
	ExcludeTriggers []appsv1.DeploymentTriggerType `json:"excludeTriggers,omitempty"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// DeploymentConfigRollback asks the rollback subresource for the config as an earlier revision had
// it. Nothing is stored: update the config with the answer to roll back.
type DeploymentConfigRollback struct {
	metav1.TypeMeta `json:",inline"`

	// name is the name of the config.
	Name string `json:"name"`
	// updatedAnnotations are added to the config's annotations.
	// +optional
	UpdatedAnnotations map[string]string `json:"updatedAnnotations,omitempty"`
	// spec says which revision, and which parts of it.
	Spec appsv1.DeploymentConfigRollbackSpec `json:"spec"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// DeploymentLog is the kind of the log subresource, whose body is plain text.
type DeploymentLog struct {
	metav1.TypeMeta `json:",inline"`
}

// +k8s:conversion-gen:explicit-from=net/url.Values
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// DeploymentLogOptions are the query parameters of the log subresource.
type DeploymentLogOptions struct {
	metav1.TypeMeta `json:",inline"`

	// container is the container to read. Defaults to the pod's only one.
	// +optional
	Container string `json:"container,omitempty"`
	// follow keeps the stream open.
	// +optional
	Follow bool `json:"follow,omitempty"`
	// previous reads the revision before the one that would be read.
	// +optional
	Previous bool `json:"previous,omitempty"`
	// sinceSeconds leaves out lines that are older than this.
	// +optional
	SinceSeconds *int64 `json:"sinceSeconds,omitempty"`
	// sinceTime leaves out lines from before this time.
	// +optional
	SinceTime *metav1.Time `json:"sinceTime,omitempty"`
	// timestamps puts the time before each line.
	// +optional
	Timestamps bool `json:"timestamps,omitempty"`
	// tailLines reads only this many lines from the end.
	// +optional
	TailLines *int64 `json:"tailLines,omitempty"`
	// limitBytes ends the stream after this many bytes.
	// +optional
	LimitBytes *int64 `json:"limitBytes,omitempty"`
	// nowait answers at once if the revision has no pod yet.
	// +optional
	NoWait bool `json:"nowait,omitempty"`
	// version is the revision to read. Defaults to the newest.
	// +optional
	Version *int64 `json:"version,omitempty"`
}
