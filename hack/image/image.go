package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const program = "scalebridge-apiserver"

// A server is the binary for one platform.
type server struct {
	content  []byte
	build    *buildinfo.BuildInfo
	platform v1.Platform
}

// readServers sorts by platform, so that the order of the paths does not change the image.
func readServers(paths []string) ([]server, error) {
	var servers []server
	for _, path := range paths {
		s, err := readServer(path)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(servers, func(other server) bool { return other.platform.Equals(s.platform) }) {
			return nil, fmt.Errorf("%s is a second binary for %s: name each of SERVER_PLATFORMS once", path, s.platform)
		}
		servers = append(servers, s)
	}
	slices.SortFunc(servers, func(a, b server) int { return cmp.Compare(a.platform.String(), b.platform.String()) })
	return servers, nil
}

func readServer(path string) (server, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return server{}, err
	}
	build, err := buildinfo.Read(bytes.NewReader(content))
	if err != nil {
		return server{}, fmt.Errorf("%s is not a Go program: %w", path, err)
	}
	settings := map[string]string{}
	for _, setting := range build.Settings {
		settings[setting.Key] = setting.Value
	}
	if settings["GOOS"] != "linux" || settings["CGO_ENABLED"] != "0" {
		return server{}, fmt.Errorf("%s cannot run in an image with no base: build it with GOOS=linux and CGO_ENABLED=0", path)
	}
	return server{content, build, v1.Platform{OS: "linux", Architecture: settings["GOARCH"]}}, nil
}

// image is what the Dockerfile describes, with every time left at zero.
func (s server) image(version string) (v1.Image, error) {
	layer, err := s.layer()
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS:           s.platform.OS,
		Architecture: s.platform.Architecture,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User:         "65532:65532",
			ExposedPorts: map[string]struct{}{"10250/tcp": {}},
			Entrypoint:   []string{"/" + program},
			Labels:       map[string]string{"org.opencontainers.image.title": repository, "org.opencontainers.image.version": version},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// layer compresses ahead of time, since the library would do it once for the digest and again for the upload.
func (s server) layer() (v1.Layer, error) {
	var compressed bytes.Buffer
	zipper := gzip.NewWriter(&compressed)
	archive := tar.NewWriter(zipper)
	if err := archive.WriteHeader(&tar.Header{Name: program, Mode: 0o555, Size: int64(len(s.content))}); err != nil {
		return nil, err
	}
	_, err := archive.Write(s.content)
	if err := errors.Join(err, archive.Close(), zipper.Close()); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(compressed.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer))
}
