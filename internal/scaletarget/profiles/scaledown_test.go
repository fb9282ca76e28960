package profiles

import (
	"slices"
	"testing"

	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// verdict says what a decrease, also one to 0, does to the data of some components of a profile's sample.
type verdict struct {
	want scalebridgev1.ScaleDownPolicy
	why  string
	// components is empty for all that no other verdict names.
	components []string
	// set varies the sample first, as in a sampleCase.
	set map[string]any
}

func safe(why string, components ...string) verdict {
	return verdict{want: scalebridgev1.ScaleDownAllow, why: why, components: components}
}

func lossy(why string, components ...string) verdict {
	return verdict{want: scalebridgev1.ScaleDownDeny, why: why, components: components}
}

func (v verdict) with(pointer string, value any) verdict {
	v.set = map[string]any{pointer: value}
	return v
}

const (
	servesModels = "it serves a model that is loaded from elsewhere, and its caches can be computed again"
	proxies      = "it only passes connections on to the database"
	usesPulsar   = "messages and state are in Pulsar, which delivers again what was not acknowledged"
	readOnly     = "the count cannot be written"
	mayBeMaster  = "the pod that goes may be the master, with writes that no replica has yet"

	poolRoles     = "/spec/nodePools/1/roles"
	nodeSetConfig = "/spec/nodeSets/1/config"
)

var (
	volumes = []any{map[string]any{"metadata": map[string]any{"name": "state"}}}

	verdicts = map[string][]verdict{
		"aibrix-storm-role":      {safe(servesModels)},
		"argo-rollout":           {safe("its pods are interchangeable, as a Deployment's are")},
		"argocd-component":       {safe("the state is in Git and in the cluster; a repo server only caches it", "repo", "server")},
		"awx-component":          {safe("jobs and their results are in PostgreSQL, though a running job may fail", "task", "web")},
		"clickhouse-replicas":    {lossy("a table that is not replicated, and parts not yet fetched, are on one replica alone")},
		"cloudnative-pg-pooler":  {safe(proxies)},
		"crunchy-pgbouncer":      {safe(proxies, "pgBouncer")},
		"disaggregated-set-role": {safe(servesModels)},
		"dragonfly":              {lossy(mayBeMaster + ", and at 0 the memory of all is gone")},
		"dynamo-component":       {safe(servesModels)},
		"elasticsearch-node-set": {
			lossy("a node set that lists no roles has them all"),
			safe("it only coordinates", "ingest").with(nodeSetConfig, map[string]any{"node.roles": []any{}}),
			safe("it holds no shards", "ingest").with(nodeSetConfig, map[string]any{"node.roles": []any{"ingest", "ml"}}),
			safe("it holds no shards", "ingest").with(nodeSetConfig+"/node/roles", []any{"ingest"}),
			lossy("the roles are another node set's", "master").with(nodeSetConfig+"/node.roles", []any{"ingest"}),
			lossy("it holds shards", "ingest").with(nodeSetConfig+"/node.roles", []any{"ingest", "data_hot"}),
			lossy("it holds shards", "ingest").with(nodeSetConfig+"/node/roles", []any{"data"}),
			lossy("it is a quorum", "ingest").with(nodeSetConfig+"/node.roles", []any{"master"}),
			lossy("it has every other role", "ingest").with(nodeSetConfig+"/node.master", false),
			lossy("the roles cannot be read", "ingest").with(nodeSetConfig+"/node.roles", "${ROLES}"),
		},
		"emqx-nodes": {
			lossy("core nodes hold the database", "core"),
			lossy("its clients' sessions, with their queued messages, are in its memory", "replicant"),
		},
		"function-mesh-function": {
			safe(usesPulsar),
			lossy("each pod has a volume of its own").with("/spec/volumeClaimTemplates", volumes),
		},
		"function-mesh-owned-function": {
			safe(usesPulsar),
			lossy("each pod has a volume of its own", "first").with("/spec/functions/0/volumeClaimTemplates", volumes),
		},
		"function-mesh-owned-sink":       {safe(usesPulsar)},
		"function-mesh-owned-source":     {safe(usesPulsar)},
		"function-mesh-sink":             {safe(usesPulsar)},
		"function-mesh-source":           {safe(usesPulsar)},
		"jobset-replicated-job":          {safe("an elastic job is written to lose workers, and only running work stops")},
		"karmada-resource-binding":       {safe(readOnly)},
		"karmada-resource-binding-total": {safe(readOnly)},
		"knative-revision":               {safe(readOnly)},
		"kserve-inference-component":     {safe(servesModels, "explainer", "predictor", "transformer")},
		"kserve-llm-role":                {safe(servesModels, "decode", "prefill")},
		"kthena-serving-role":            {safe(servesModels)},
		"kubeblocks-component":           {lossy("nothing in the Cluster says which components hold data")},
		"loki-component": {
			lossy("it holds logs that it has not flushed", "ingester"),
			safe("logs and their index are in the ingesters and the object store", "distributor", "indexGateway", "querier", "queryFrontend"),
		},
		"mariadb-maxscale": {safe(proxies)},
		"mattermost":       {safe("messages are in the database, and files in a store that all pods share")},
		"milvus-component": {
			lossy("its part of a collection cannot be searched until another node has loaded it", "queryNode", "streamingNode"),
			lossy("its one pod is the whole database", "standalone"),
			safe("it works from the log and the object store, where another takes over", "dataNode", "indexNode", "proxy"),
		},
		"mysql-router": {safe(proxies, "router")},
		"opensearch-node-pool": {
			lossy("it holds shards, and is a quorum", "masters"),
			safe("it holds no shards", "ingest"),
			safe("it only coordinates", "ingest").with(poolRoles, []any{}),
			lossy("it holds shards", "ingest").with(poolRoles, []any{"ingest", "data"}),
			lossy("it holds shards", "ingest").with(poolRoles, []any{"data_warm"}),
			lossy("it serves searchable snapshots", "ingest").with(poolRoles, []any{"search"}),
			lossy("it is a quorum", "ingest").with(poolRoles, []any{"master"}),
			lossy("the role is unknown", "ingest").with(poolRoles, []any{"archive"}),
			lossy("the roles are not given", "ingest").with(poolRoles, nil),
			lossy("the roles are overridden", "ingest").with("/spec/nodePools/1/env", []any{map[string]any{"name": "node.roles", "value": "data"}}),
			lossy("draining needs room for the shards elsewhere", "masters").with("/spec/confMgmt/smartScaler", true),
		},
		"opensearch-opster-node-pool": {
			lossy("it holds shards, and is a quorum", "masters"),
			safe("it holds no shards", "ingest"),
			lossy("it holds shards", "ingest").with(poolRoles, []any{"ingest", "data"}),
		},
		"percona-mongos":           {safe(proxies, "mongos")},
		"percona-pgbouncer":        {safe(proxies, "pgBouncer")},
		"percona-xtradb-component": {lossy("the database is a quorum", "pxc"), safe(proxies, "haproxy", "proxysql")},
		"ray-worker-group":         {safe("a worker holds only running tasks, actors and their objects, which Ray expects to lose")},
		"redis-cluster-role":       {lossy("leaders hold the slots, and after a failover so does a follower's pod", "follower", "leader")},
		"redis-failover":           {lossy(mayBeMaster, "redis")},
		"redis-replication":        {lossy(mayBeMaster)},
		"role-based-group-role":    {safe(servesModels)},
		"scylla-rack":              {lossy("each node owns a range of the data, and the rest may be too few for its replicas")},
		"spicedb":                  {safe("the data is in the datastore; with the memory engine the bounds fix the count at 1")},
		"tempo-component": {
			lossy("it holds traces or samples that it has not flushed", "ingester", "metricsGenerator"),
			safe("traces are in the ingesters and the object store", "compactor", "distributor", "gateway", "querier", "queryFrontend"),
		},
		"temporal-service":   {safe("workflows and their queues are in the database", "frontend", "history", "internalFrontend", "matching", "worker")},
		"tidb-component":     {lossy("it holds regions", "tiflash", "tikv"), safe("the SQL layer stores nothing", "tidb")},
		"trino-worker-group": {safe("the data is in the catalogs, though a running query may fail")},
		"vitess-gateway":     {safe(proxies)},
		"vmcluster-component": {
			lossy("each has its own share of the series, which nothing moves to the others", "vmstorage"),
			safe("it only routes samples or queries, and caches", "vminsert", "vmselect"),
		},
		"zalando-connection-pooler": {safe(proxies)},
	}
)

func TestEachBuiltInProfileDeniesTheDecreasesThatLoseData(t *testing.T) {
	all := builtIn(t)
	if len(verdicts) != len(all) {
		t.Errorf("there are verdicts on %d profiles, but %d profiles", len(verdicts), len(all))
	}
	for _, profile := range all {
		t.Run(profile.Name, func(t *testing.T) {
			s := sampleOf(t, &profile)
			policyOf := func(component string, set map[string]any) scalebridgev1.ScaleDownPolicy {
				return mapping.ScaleDownOf(mapping.OfProfile(&profile.Spec, component)).For(s.varied(t, set), component)
			}
			unjudged := s.components(t, &profile)
			for _, v := range verdicts[profile.Name] {
				if v.set == nil {
					unjudged = slices.DeleteFunc(unjudged, func(component string) bool { return slices.Contains(v.components, component) })
				}
			}
			others := unjudged
			for _, v := range verdicts[profile.Name] {
				if v.why == "" {
					t.Errorf("the verdict on %q has no reason", v.components)
				}
				if v.components == nil {
					if v.components = others; v.set == nil {
						unjudged = nil
					}
				}
				for _, component := range v.components {
					if got := policyOf(component, v.set); got != v.want {
						t.Errorf("%q with %v: got %s, want %s, because %s", component, v.set, got, v.want, v.why)
					}
				}
				// A ScaleTarget can override the list of components, and a later profile can add to it.
				if v.want == scalebridgev1.ScaleDownDeny && policyOf("unheard-of", v.set) != v.want {
					t.Error("a component that is not known to be safe is allowed; say Deny in the mapping, and Allow in a variant")
				}
			}
			if len(unjudged) > 0 {
				t.Errorf("no verdict says what a decrease does to the data of the components %q; read the operator, and add one", unjudged)
			}
		})
	}
}

// components returns those that the profile names or finds in any case of the sample; without any, the empty one.
func (s *sample) components(t *testing.T, profile *scalebridgev1.ScaleProfile) (names []string) {
	t.Helper()
	compiled := compile(t, mapping.OfProfile(&profile.Spec, ""))
	for _, c := range s.Cases {
		if c.Error == "" {
			names = append(append(names, c.Component), compiled.Components(s.varied(t, c.Set))...)
		}
	}
	for _, variant := range profile.Spec.Variants {
		names = append(names, variant.Components...)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
