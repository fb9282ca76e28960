package main

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

const version = "v1.2.3"

// must returns a value, or panics with its error, which fails the test at that line.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func standIn(t *testing.T, arch string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), arch)
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-buildvcs=false", "-o", binary, "./testdata/standin")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}

// startRegistry returns the host of a registry, which answers with a status where refuse gives one.
func startRegistry(t *testing.T, refuse func(*http.Request) int, options ...registry.Option) string {
	t.Helper()
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	writeLogins(t, "{}")
	handler := registry.New(append(options, registry.Logger(log.New(io.Discard, "", 0)))...)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status := refuse(r); status != 0 {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(status)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func nothing(*http.Request) int { return 0 }

func writeLogins(t *testing.T, config string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
}

// pushed returns the digest that the command prints.
func pushed(t *testing.T, registry string, binaries ...string) string {
	t.Helper()
	var out strings.Builder
	if err := run(t.Context(), append([]string{registry, version}, binaries...), &out); err != nil {
		t.Fatal(err)
	}
	digest, ok := strings.CutPrefix(strings.TrimSpace(out.String()), registry+"/scalebridge:"+version+"@")
	if !ok {
		t.Fatalf("it printed %q", &out)
	}
	return digest
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("want an error with %q, got %v", text, err)
	}
}

func TestEachPlatformGetsItsBinaryAndItsSBOM(t *testing.T) {
	binaries := map[string]string{"amd64": standIn(t, "amd64"), "arm64": standIn(t, "arm64")}
	for _, referrersAPI := range []bool{false, true} {
		host := startRegistry(t, nothing, registry.WithReferrersSupport(referrersAPI))
		digest := pushed(t, host+"/team", binaries["amd64"], binaries["arm64"])
		tag := must(name.NewTag(host + "/team/scalebridge:" + version))
		index := must(remote.Index(tag))
		if err := validate.Index(index); err != nil {
			t.Error(err)
		}
		if served := must(index.Digest()).String(); served != digest {
			t.Errorf("it printed %s, and the tag is %s", digest, served)
		}
		for arch, path := range binaries {
			t.Run(fmt.Sprintf("%s, referrers API %t", arch, referrersAPI), func(t *testing.T) {
				binary := must(os.ReadFile(path))
				image := must(remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch})))
				expectOnlyTheBinary(t, image, binary)
				expectTheDockerfile(t, must(image.ConfigFile()).Config)
				expectSBOM(t, tag.Context(), must(image.Digest()), binary)
			})
		}
	}
}

func expectOnlyTheBinary(t *testing.T, image v1.Image, binary []byte) {
	t.Helper()
	files := mutate.Extract(image)
	defer files.Close()
	archive := tar.NewReader(files)
	header := must(archive.Next())
	if "/"+header.Name != must(image.ConfigFile()).Config.Entrypoint[0] || header.Mode != 0o555 || header.ModTime.Unix() != 0 {
		t.Errorf("want the entrypoint, executable by all and with no time: %+v", header)
	}
	if !bytes.Equal(must(io.ReadAll(archive)), binary) {
		t.Error("the image has another binary")
	}
	if header, _ := archive.Next(); header != nil {
		t.Errorf("the image also has %s", header.Name)
	}
}

func expectTheDockerfile(t *testing.T, config v1.Config) {
	t.Helper()
	want := "USER " + config.User + "\n"
	for port := range config.ExposedPorts {
		want += "EXPOSE " + strings.TrimSuffix(port, "/tcp") + "\n"
	}
	want += fmt.Sprintf("ENTRYPOINT %q\n", config.Entrypoint)
	if !strings.HasSuffix(string(must(os.ReadFile("../../Dockerfile"))), want) {
		t.Errorf("the Dockerfile does not end as the image does:\n%s", want)
	}
}

func expectSBOM(t *testing.T, repo name.Repository, image v1.Hash, binary []byte) {
	t.Helper()
	referrers := must(must(remote.Referrers(repo.Digest(image.String()))).IndexManifest()).Manifests
	attached := must(remote.Image(repo.Tag("sha256-" + image.Hex + ".sbom")))
	if len(referrers) != 1 || referrers[0].Digest != must(attached.Digest()) {
		t.Errorf("want cosign's tag as the one referrer, got %+v", referrers)
	}
	content := must(must(attached.Layers())[0].Compressed())
	defer content.Close()
	var document bom
	if err := json.NewDecoder(content).Decode(&document); err != nil {
		t.Fatal(err)
	}
	if got := document.Metadata.Component; got.Version != version || !slices.Contains(got.Hashes, hash{"SHA-256", fmt.Sprintf("%x", sha256.Sum256(binary))}) {
		t.Errorf("the SBOM is of another binary: %+v", got)
	}
	const module = "github.com/google/go-containerregistry"
	pinned := strings.TrimSpace(string(must(exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Version}}", module).Output())))
	if got := document.Components; len(got) != 2 || !strings.HasPrefix(got[0].PURL, "pkg:golang/stdlib@1.") || got[1].PURL != "pkg:golang/"+module+"@"+pinned {
		t.Errorf("want the standard library and %s %s, got %+v", module, pinned, got)
	}
}

func TestTheSameBinariesGiveTheSameDigest(t *testing.T) {
	amd64, arm64 := standIn(t, "amd64"), standIn(t, "arm64")
	host := startRegistry(t, nothing)
	first := pushed(t, host, amd64, arm64)
	if err := os.Chtimes(amd64, time.Time{}, time.Now().Add(-time.Hour)); err != nil {
		t.Fatal(err)
	}
	for _, registry := range []string{host, startRegistry(t, nothing) + "/elsewhere"} {
		if again := pushed(t, registry, arm64, amd64); again != first {
			t.Errorf("%s got %s, after %s", registry, again, first)
		}
	}
}

func TestAPushThatFailsLeavesNoTag(t *testing.T) {
	host := startRegistry(t, func(r *http.Request) int {
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".sbom") {
			return http.StatusBadRequest
		}
		return 0
	})
	wantError(t, run(t.Context(), []string{host, version, standIn(t, "amd64")}, io.Discard), "linux/amd64")
	_, err := remote.Head(must(name.NewTag(host + "/scalebridge:" + version)))
	wantError(t, err, "404")
}

func TestDockersLoginIsUsedAndItsLackIsFoundBeforeABuild(t *testing.T) {
	host := startRegistry(t, func(r *http.Request) int {
		if user, password, _ := r.BasicAuth(); user != "builder" || password != "test" {
			return http.StatusUnauthorized
		}
		return 0
	})
	wantError(t, run(t.Context(), []string{host, version}, io.Discard), "log in to "+host)
	writeLogins(t, fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte("builder:test"))))
	if err := run(t.Context(), []string{host, version}, io.Discard); err != nil {
		t.Error(err)
	}
	pushed(t, host, standIn(t, "amd64"))
}

func TestARegistryIsAHostAndAPath(t *testing.T) {
	for _, registry := range []string{"registry.example.com", "registry.example.com:8443/a-team/b_c.d", "localhost:5000", "registry:5000", "127.0.0.1:5000/x"} {
		tag, err := destination(registry, version)
		if host, _, _ := strings.Cut(registry, "/"); err != nil || tag.RegistryStr() != host || tag.String() != registry+"/scalebridge:"+version {
			t.Errorf("%s gives %s, %v", registry, tag, err)
		}
	}
	for _, registry := range []string{
		"", "team", "team/more", "localhost", "https://registry.example.com", "registry.example.com/", "registry.example.com/Team",
		"registry.example.com/team:v1", "registry.example.com/a b", "registry.example.com/../a", "user@registry.example.com", "registry.example.com\n",
	} {
		_, err := destination(registry, version)
		wantError(t, err, "as in REGISTRY=registry.example.com/team")
	}
}

func TestWhatIsNotOneServerForEachPlatformIsRefused(t *testing.T) {
	binary := standIn(t, "amd64")
	_, err := readServers([]string{binary, binary})
	wantError(t, err, "a second binary for linux/amd64")
	_, err = readServers([]string{"go.mod"})
	wantError(t, err, "go.mod is not a Go program")

	dynamic := bytes.ReplaceAll(must(os.ReadFile(binary)), []byte("CGO_ENABLED=0"), []byte("CGO_ENABLED=1"))
	if err := os.WriteFile(binary, dynamic, 0o600); err != nil {
		t.Fatal(err)
	}
	_, err = readServers([]string{binary})
	wantError(t, err, "cannot run in an image with no base")
}

func TestMakeImageNamesABadVariableBeforeItBuilds(t *testing.T) {
	// This registry lets nobody in, so that a check that is missing costs no build of the server.
	host := startRegistry(t, func(*http.Request) int { return http.StatusUnauthorized })
	for setting, want := range map[string]string{
		"REGISTRY=":                     "REGISTRY is not set",
		"REGISTRY=http://" + host:       "REGISTRY cannot be",
		"VERSION=latest":                "VERSION must be like v1.2.3",
		"VERSION=v1.2.3+build":          "VERSION must be like v1.2.3",
		"SERVER_PLATFORMS=darwin/arm64": "SERVER_PLATFORMS must be like",
		"SERVER_PLATFORMS=amd64":        "SERVER_PLATFORMS must be like",
		"VERSION=v1.2.3":                "cannot push to " + host,
	} {
		image := exec.CommandContext(t.Context(), "make", "-C", "../..", "image", "REGISTRY="+host, setting)
		if output, err := image.CombinedOutput(); err == nil || !strings.Contains(string(output), want) || strings.Contains(string(output), "building") {
			t.Errorf("%s: want %q and no build, got %v:\n%s", setting, want, err, output)
		}
	}
}
