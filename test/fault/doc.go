// Package fault tests what Scalebridge does to a cluster when things go wrong or are operated on:
// replicas and etcd members that die or hang, a store that is lost or restored, certificates that
// are replaced, an installation beside OpenShift, and an uninstall.
//
// Each test has a control plane of its own. `make test-faults-long` runs the linearizability test
// for longer.
package fault
