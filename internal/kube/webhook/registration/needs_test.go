package registration

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestANeedOutlastsItsCauseAndAnOutageOfDiscovery(t *testing.T) {
	key := needKey{lookup: lookup{kind: schema.GroupKind{Group: widgets.Group, Kind: "Widget"}}}
	var needs namespaceNeeds
	now := time.Now()
	for _, step := range []struct {
		name                  string
		after                 time.Duration
		wanted, found         bool
		wantHeld, wantSettled bool
	}{
		{name: "the kind is not installed", wanted: true},
		{name: "it is installed", wanted: true, found: true, wantHeld: true, wantSettled: true},
		{name: "discovery fails", after: time.Hour, wanted: true, wantHeld: true},
		{name: "the cause goes", after: time.Hour, wantHeld: true},
		{name: "it returns in time", after: retention / 2, wanted: true, found: true, wantHeld: true, wantSettled: true},
		{name: "it goes again", wantHeld: true},
		{name: "its time is nearly up", after: retention - time.Second, wantHeld: true},
		{name: "its time is up", after: time.Second, wantSettled: true},
	} {
		wanted, found := sets.New[needKey](), map[lookup]schema.GroupResource{}
		if step.wanted {
			wanted.Insert(key)
		}
		if step.found {
			found[key.lookup] = widgets
		}
		now = now.Add(step.after)
		var settled bool
		needs, settled = needs.next(wanted, found, now)
		if held := needs[key].resource == widgets; held != step.wantHeld || settled != step.wantSettled {
			t.Errorf("%s: held: %t, settled: %t; want %t and %t", step.name, held, settled, step.wantHeld, step.wantSettled)
		}
	}
}

func TestANeedCanOutlastItsCauseForLonger(t *testing.T) {
	key, now := needKey{retention: time.Hour}, time.Now()
	needs, _ := namespaceNeeds{key: {resource: widgets}}.next(nil, nil, now)
	during, _ := needs.next(nil, nil, now.Add(time.Hour-time.Second))
	if after, _ := needs.next(nil, nil, now.Add(time.Hour)); len(during) != 1 || len(after) != 0 {
		t.Errorf("within the hour the needs are %v, and after it %v", during, after)
	}
}
