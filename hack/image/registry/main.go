// Command registry serves a registry on loopback, in memory, to try `make image` and `make release` against.
package main

import (
	"flag"
	"log"
	"net"
	"net/http"

	"github.com/google/go-containerregistry/pkg/registry"
)

func main() {
	port := flag.String("port", "5000", "the port on 127.0.0.1")
	flag.Parse()
	log.Fatal(http.ListenAndServe(net.JoinHostPort("127.0.0.1", *port), registry.New()))
}
