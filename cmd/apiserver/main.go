// Command apiserver is Scalebridge's aggregated API server.
package main

import (
	"fmt"
	"os"

	// The image has no CA roots, and a webhook with no caBundle is verified against the public ones.
	_ "golang.org/x/crypto/x509roots/fallback"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/component-base/cli"

	"scalebridge.dev/scalebridge/internal/apiserver"
)

func main() {
	if err := cli.RunNoErrOutput(apiserver.NewCommand(genericapiserver.SetupSignalContext())); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}
