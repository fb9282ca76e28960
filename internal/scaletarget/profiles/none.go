package profiles

import (
	_ "embed"
	"sync"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"
)

//go:embed none.yaml
var noneFile []byte

var reasons = sync.OnceValue(func() (byKind map[string]string) {
	utilruntime.Must(yaml.UnmarshalStrict(noneFile, &byKind))
	return byKind
})

// WhyNone says in one sentence why a kind has no built-in profile, and what to do instead. It is
// empty unless the kind was left out on purpose.
func WhyNone(group, kind string) string {
	return reasons()[kind+"."+group]
}
