# shellcheck shell=bash
# Sourced by the scripts that build a release. Reads VERSION, and sets version.

version=${VERSION:-$(sed -n 's/^appVersion: *//p' artifacts/chart/Chart.yaml)}
if [[ ! $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]]; then
  echo "VERSION must be like v1.2.3 or v1.2.3-rc.1, not \"$version\"" >&2
  exit 1
fi

# build PACKAGE OS/ARCH OUTPUT
# Neither the checkout's path, nor its state in Git, nor the builder's choice of CPU level changes the bytes.
build() {
  echo "==> building $1 for $2 (minutes, if Go's build cache lacks that platform)"
  CGO_ENABLED=0 GOOS=${2%/*} GOARCH=${2#*/} GOAMD64=v1 GOARM64=v8.0 go build -trimpath -buildvcs=false \
    -ldflags="-s -w -X scalebridge.dev/scalebridge/internal/version.release=$version" -o "$3" "$1"
}
