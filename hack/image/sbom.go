package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/types"
)

const cycloneDX types.MediaType = "application/vnd.cyclonedx+json"

// A bom is a CycloneDX document. It has no time and no serial number, which would differ between builds.
type bom struct {
	Format      string `json:"bomFormat"`
	SpecVersion string `json:"specVersion"`
	Version     int    `json:"version"`
	Metadata    struct {
		Component component `json:"component"`
	} `json:"metadata"`
	Components []component `json:"components"`
}

type component struct {
	Ref     string `json:"bom-ref"`
	Type    string `json:"type"`
	Name    string `json:"name"`
	Version string `json:"version"`
	PURL    string `json:"purl"`
	Hashes  []hash `json:"hashes,omitempty"`
}

type hash struct {
	Algorithm string `json:"alg"`
	Content   string `json:"content"`
}

// sbom lists the standard library and the modules that the linker recorded in the binary.
func (s server) sbom(version string) ([]byte, error) {
	application := goModule(s.build.Main.Path, version)
	application.Type = "application"
	application.Hashes = []hash{{"SHA-256", fmt.Sprintf("%x", sha256.Sum256(s.content))}}

	// Experiments follow the version, after a space.
	toolchain, _, _ := strings.Cut(s.build.GoVersion, " ")
	document := bom{Format: "CycloneDX", SpecVersion: "1.5", Version: 1}
	document.Metadata.Component = application
	document.Components = []component{goModule("stdlib", strings.TrimPrefix(toolchain, "go"))}
	for _, module := range s.build.Deps {
		if module.Replace != nil {
			module = module.Replace
		}
		document.Components = append(document.Components, goModule(module.Path, module.Version))
	}
	return json.MarshalIndent(document, "", "  ")
}

func goModule(path, version string) component {
	purl := "pkg:golang/" + path + "@" + url.QueryEscape(version)
	return component{Ref: purl, Type: "library", Name: path, Version: version, PURL: purl}
}
