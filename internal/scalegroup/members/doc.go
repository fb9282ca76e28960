// Package members reads and writes the scale subresource of a ScaleGroup's workloads, in the host
// cluster and in the clusters that an administrator has registered by Secret.
//
// Every workload with a Syncer has a goroutine of its own, and every remote cluster in use has
// a heartbeat, so a caller never waits for a cluster and one cluster never waits for another.
// Errors are written for a group's status: they are the same for as long as the fault is, and they
// hold nothing of a kubeconfig, not even an address.
package members
