# What the server may do to each kind that has a built-in profile, and to Kubernetes' own workloads.
# The value `targets` adds to this list and overrides it.
deployments.apps: Scale
replicasets.apps: Scale
statefulsets.apps: Scale
replicationcontrollers: Scale
deploymentconfigs.apps.openshift.io: Scale
deploymentconfigs.apps.scalebridge.dev: Scale
rollouts.argoproj.io: Patch
functions.compute.functionmesh.io: Patch
sinks.compute.functionmesh.io: Patch
sources.compute.functionmesh.io: Patch
rayclusters.ray.io: Patch
elasticsearches.elasticsearch.k8s.elastic.co: Patch
opensearchclusters.opensearch.org: Patch
vmclusters.operator.victoriametrics.com: Patch
poolers.postgresql.cnpg.io: Patch
maxscales.k8s.mariadb.com: Patch
postgresqls.acid.zalan.do: Patch
dragonflies.dragonflydb.io: Patch
revisions.serving.knative.dev: Read
resourcebindings.work.karmada.io: Read
