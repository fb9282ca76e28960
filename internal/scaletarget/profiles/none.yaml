# Kinds, by <kind>.<group>, that have no profile on purpose: why, and what to do instead.
RayJob.ray.io: >-
  KubeRay disregards changes to the rayClusterSpec of a running RayJob, so a write would do nothing;
  target the RayCluster that status.rayClusterName names.
RayService.ray.io: >-
  KubeRay does not pass a change of replicas on to a RayService's running cluster, so a write would do nothing;
  target the RayCluster that status.activeServiceStatus.rayClusterName names, which each upgrade replaces.
LeaderWorkerSet.leaderworkerset.x-k8s.io: >-
  A LeaderWorkerSet's own Scale is correct, and selects one leader for each group; point the autoscaler at it,
  or use a ScaleTarget with no profile.
