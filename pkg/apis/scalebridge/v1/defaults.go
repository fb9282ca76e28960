package v1

import "k8s.io/utils/ptr"

// SetDefaults_ScaleTargetSpec fills in externalChanges. The guard's mode stays empty, so that it
// follows the server's flag. The default of scaleDown is the profile's, which only the registry knows.
func SetDefaults_ScaleTargetSpec(spec *ScaleTargetSpec) {
	if spec.ExternalChanges == "" {
		spec.ExternalChanges = ExternalChangesAccept
	}
}

// SetDefaults_ScaleGroupSpec fills in the policy. Replicas stays absent, which means "keep".
func SetDefaults_ScaleGroupSpec(spec *ScaleGroupSpec) {
	if spec.Policy == "" {
		spec.Policy = GroupPolicyWeighted
	}
}

// SetDefaults_GroupMember gives a member the weight 1.
func SetDefaults_GroupMember(member *GroupMember) {
	if member.Weight == nil {
		member.Weight = ptr.To[int32](1)
	}
}
