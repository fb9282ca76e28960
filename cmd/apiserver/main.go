// Command apiserver is Scalebridge's aggregated API server.
package main

import (
	"fmt"
	"os"

	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/component-base/cli"

	"scalebridge.dev/scalebridge/pkg/apiserver"
)

func main() {
	if err := cli.RunNoErrOutput(apiserver.NewCommand(genericapiserver.SetupSignalContext())); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}
