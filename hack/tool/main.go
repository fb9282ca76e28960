// Command tool installs a pinned program if it is missing, and prints its path.
//
//	go run ./hack/tool helm|oc|golangci-lint|actionlint
//	go run ./hack/tool kubernetes    # prints a directory; KUBE_VERSION picks the release
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"scalebridge.dev/scalebridge/test/cluster/tools"
)

func main() {
	path, err := find(context.Background(), os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
	fmt.Println(path)
}

func find(ctx context.Context, args []string) (string, error) {
	switch {
	case len(args) != 1:
		return "", errors.New("name one of kubernetes, oc, helm, golangci-lint and actionlint")
	case args[0] == "kubernetes":
		return tools.Kubernetes(ctx, "")
	default:
		return tools.Find(ctx, args[0])
	}
}
