// Command standin takes the server's place. It links one small module, for the SBOM to list.
package main

import _ "github.com/google/go-containerregistry/pkg/v1/types"

func main() {}
