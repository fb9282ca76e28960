package cluster

import (
	"context"
	"path/filepath"
)

const (
	// ServiceRange holds the addresses of Services.
	ServiceRange = "10.96.0.0/16"
	// kubernetesService is the first of them, at which pods find kube-apiserver.
	kubernetesService = "10.96.0.1"
)

func (c *Cluster) apiServerFlagsForRealNode() []string {
	return []string{
		"--advertise-address=" + c.options.NodeAddress,
		"--authorization-mode=Node",
		"--kubelet-preferred-address-types=InternalIP",
		"--kubelet-certificate-authority=" + c.path("host-ca.crt"),
		"--kubelet-client-certificate=" + c.path("host.crt"),
		"--kubelet-client-key=" + c.path("host.key"),
	}
}

// Run starts a program that lives until Stop, with its log in Dir, and waits until it is ready.
func (c *Cluster) Run(ctx context.Context, ready func(context.Context) error, program string, args ...string) error {
	return c.newProcess(filepath.Base(program), program, args, ready).Start(ctx)
}
