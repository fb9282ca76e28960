package apps

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// DeploymentRequest asks the instantiate subresource for a new revision.
type DeploymentRequest struct {
	metav1.TypeMeta

	Name            string
	Latest          bool
	Force           bool
	ExcludeTriggers []DeploymentTriggerType
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// DeploymentConfigRollback asks the rollback subresource for the config as an earlier revision had
// it. Nothing is stored: update the config with the answer to roll back.
type DeploymentConfigRollback struct {
	metav1.TypeMeta

	Name               string
	UpdatedAnnotations map[string]string
	Spec               DeploymentConfigRollbackSpec
}

// DeploymentConfigRollbackSpec says which revision to go back to, and which parts of it to take.
type DeploymentConfigRollbackSpec struct {
	From                   corev1.ObjectReference
	Revision               int64
	IncludeTriggers        bool
	IncludeTemplate        bool
	IncludeReplicationMeta bool
	IncludeStrategy        bool
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// DeploymentLog is the kind of the log subresource, whose body is plain text.
type DeploymentLog struct {
	metav1.TypeMeta
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// DeploymentLogOptions are the query parameters of the log subresource.
type DeploymentLogOptions struct {
	metav1.TypeMeta

	Container    string
	Follow       bool
	Previous     bool
	SinceSeconds *int64
	SinceTime    *metav1.Time
	Timestamps   bool
	TailLines    *int64
	LimitBytes   *int64
	NoWait       bool
	Version      *int64
}
