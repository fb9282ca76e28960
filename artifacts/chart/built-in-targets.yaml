# What the server may do by default to Kubernetes' own workloads, and to some kinds that have a built-in profile.
# The value `targets` adds to this list and overrides it.
deployments.apps: Scale
replicasets.apps: Scale
statefulsets.apps: Scale
replicationcontrollers: Scale
deploymentconfigs.apps.openshift.io: Scale
deploymentconfigs.apps.scalebridge.dev: Scale
# A new profile adds nothing here: whoever uses its kind grants the right.
dragonflies.dragonflydb.io: Patch
elasticsearches.elasticsearch.k8s.elastic.co: Patch
functions.compute.functionmesh.io: Patch
maxscales.k8s.mariadb.com: Patch
opensearchclusters.opensearch.org: Patch
poolers.postgresql.cnpg.io: Patch
postgresqls.acid.zalan.do: Patch
rayclusters.ray.io: Patch
resourcebindings.work.karmada.io: Read
revisions.serving.knative.dev: Read
rollouts.argoproj.io: Patch
sinks.compute.functionmesh.io: Patch
sources.compute.functionmesh.io: Patch
vmclusters.operator.victoriametrics.com: Patch
