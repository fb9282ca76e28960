// Command image pushes static builds of the server to a registry, as one image for several platforms, with an SBOM for each.
// What it pushes depends only on the binaries and the version. It prints the image's name and digest.
//
//	image REGISTRY VERSION BINARY...
//	image REGISTRY VERSION    # only checks that it could push, ahead of a long build
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
)

func main() {
	if err := run(context.Background(), os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	if len(args) < 2 {
		return errors.New("usage: image REGISTRY VERSION [BINARY...]")
	}
	tag, err := destination(args[0], args[1])
	if err != nil {
		return err
	}
	if len(args) == 2 {
		return checkAccess(tag)
	}
	servers, err := readServers(args[2:])
	if err != nil {
		return err
	}
	digest, err := push(ctx, tag, servers)
	if err != nil {
		return fmt.Errorf("pushing %s: %w", tag, err)
	}
	_, err = fmt.Fprintf(out, "%s@%s\n", tag, digest)
	return err
}
