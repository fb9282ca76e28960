package main

import (
	"fmt"
	"strings"

	"scalebridge.dev/scalebridge/test/cluster"
)

// A store is a way to give the server its etcd.
type store string

const (
	external store = "external"
	embedded store = "embedded"
	three    store = "three"
)

var installations = map[store]cluster.Installation{
	external: {EtcdMembers: 1},
	embedded: {},
	three:    {Set: []string{"replicas=3"}},
}

func parseStores(list string) (stores []store, _ error) {
	for name := range strings.SplitSeq(list, ",") {
		if _, ok := installations[store(name)]; !ok {
			return nil, fmt.Errorf("-stores: there is no store %q: use some of %s,%s,%s", name, external, embedded, three)
		}
		stores = append(stores, store(name))
	}
	return stores, nil
}
