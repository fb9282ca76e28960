package apiserver

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"k8s.io/apiserver/pkg/features"
	"k8s.io/apiserver/pkg/util/compatibility"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	basecompatibility "k8s.io/component-base/compatibility"
)

// parse returns the options of a command line, with their defaults filled in.
func parse(t *testing.T, args string) *options {
	t.Helper()
	o := newOptions()
	// The default registry takes the flags of only one command in a process.
	version, gate := compatibility.DefaultBuildEffectiveVersion(), utilfeature.DefaultMutableFeatureGate.DeepCopy()
	o.serverRun.ComponentGlobalsRegistry = basecompatibility.NewComponentGlobalsRegistry()
	must(t, o.serverRun.ComponentGlobalsRegistry.Register(o.serverRun.ComponentName, version, gate))
	flags := pflag.NewFlagSet("apiserver", pflag.ContinueOnError)
	o.addFlags(flags)
	must(t, flags.Parse(strings.Fields(args)))
	must(t, o.complete())
	return o
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expectError wants no error if text is empty.
func expectError(t *testing.T, err error, text string) {
	t.Helper()
	if text == "" {
		must(t, err)
	} else if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func TestAWrongFlagIsNamed(t *testing.T) {
	const dir, three = "--data-dir=/data ", "--etcd-members=a=https://a:1,b=https://b:1,c=https://c:1 "
	for args, want := range map[string]string{
		"":                                       "give --data-dir",
		dir:                                      "",
		"--etcd-servers=https://etcd.example":    "",
		"--serve-api=false":                      "",
		dir + "--rollout-guard=Observe":          "",
		dir + "--rollout-guard=observe":          "--rollout-guard must be",
		dir + "--guard-window=0":                 "",
		dir + "--guard-window=-1s":               "--guard-window must not",
		dir + "--guard-timeout=0":                "--guard-timeout must be",
		dir + "--guard-timeout=10s":              "",
		dir + "--guard-timeout=11s":              "--guard-timeout must be",
		dir + "--namespace=a.b":                  "--namespace must be",
		dir + "--tls-validity=10s":               "",
		dir + "--tls-validity=9s":                "--tls-validity must be",
		dir + "--tls-secret=a":                   "",
		dir + "--cert-dir=a":                     "",
		dir + "--tls-secret=a --cert-dir=a":      "give only one",
		dir + "--tls-secret=a --tls-cert-file=a": "give only one",
		dir + "--secure-port=70000":              "--secure-port",

		dir + three + "--etcd-name=b":       "",
		dir + three:                         "--etcd-name must be one of",
		dir + three + "--etcd-name=d":       "--etcd-name must be one of",
		dir + "--etcd-name=a":               "needs --etcd-members",
		three + "--etcd-name=a":             "give --data-dir",
		dir + "--etcd-members=a=http://a:1": "--etcd-members: the URL of a",
		three + "--etcd-servers=https://e":  "give only one",
	} {
		t.Run(args, func(t *testing.T) { expectError(t, parse(t, args).validate(), want) })
	}
}

func TestTheKubeconfigIsTheDefaultOfTheOthers(t *testing.T) {
	library := parse(t, "--kubeconfig=host --authorization-kubeconfig=own").recommended
	if authn, authz := library.Authentication.RemoteKubeConfigFile, library.Authorization.RemoteKubeConfigFile; authn != "host" || authz != "own" {
		t.Errorf("authentication uses %q, and authorization %q", authn, authz)
	}
}

func TestAPartGoesWithTheOneThatItIsBuiltOn(t *testing.T) {
	all := []string{"scalebridge.dev", "apps.scalebridge.dev", "apps.openshift.io"}
	for args, want := range map[string]struct {
		configs, openShift bool
		groups             []string
	}{
		"": {true, true, all},
		// Its APIService may still lead here, until the server has withdrawn it.
		"--serve-openshift-group=false":                                  {true, false, all},
		"--deployment-configs=false":                                     {groups: all[:1]},
		"--serve-api=false --deployment-configs --serve-openshift-group": {},
	} {
		o := parse(t, args)
		if groups := groupsOf(o); o.deploymentConfigs != want.configs || o.serveOpenShiftGroup != want.openShift || !slices.Equal(groups, want.groups) {
			t.Errorf("%q: configs: %t, OpenShift's group: %t, groups: %q; want %+v", args, o.deploymentConfigs, o.serveOpenShiftGroup, groups, want)
		}
	}
}

func TestTheWatchCacheKeepsSnapshotsOnlyIfAsked(t *testing.T) {
	for args, want := range map[string]bool{"": false, "--feature-gates=WatchList=true": false, "--feature-gates=ListFromCacheSnapshot=true": true} {
		run := parse(t, args).serverRun
		if got := run.ComponentGlobalsRegistry.FeatureGateFor(run.ComponentName).Enabled(features.ListFromCacheSnapshot); got != want {
			t.Errorf("with %q it keeps them: %t, want %t", args, got, want)
		}
	}
}
