#!/usr/bin/env bash
# Builds a release into dist/. Takes the path of helm; reads VERSION, SERVER_PLATFORMS,
# PLUGIN_PLATFORMS and DOWNLOAD_URL.
set -euo pipefail
cd "$(dirname "$0")/.."
helm=${1:-helm}
version=${VERSION:-$(sed -n 's/^appVersion: *//p' artifacts/chart/Chart.yaml)}
if [[ ! $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]]; then
  echo "VERSION must be like v1.2.3 or v1.2.3-rc.1, not \"$version\"" >&2
  exit 1
fi

# build PACKAGE OS/ARCH OUTPUT
build() {
  echo "==> building $1 for $2 (minutes, if Go's build cache lacks that platform)"
  CGO_ENABLED=0 GOOS=${2%/*} GOARCH=${2#*/} go build -trimpath \
    -ldflags="-s -w -X scalebridge.dev/scalebridge/internal/version.release=$version" -o "$3" "$1"
}

rm -rf dist
mkdir dist
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT

for platform in ${SERVER_PLATFORMS:-linux/amd64 linux/arm64}; do
  build ./cmd/apiserver "$platform" "dist/scalebridge-apiserver_${platform/\//_}"
done

for platform in ${PLUGIN_PLATFORMS:-linux/amd64 linux/arm64}; do
  files=(kubectl-scalebridge)
  [[ $platform != windows/* ]] || files=(kubectl-scalebridge.exe)
  build ./cmd/kubectl-scalebridge "$platform" "$staging/${files[0]}"
  if [[ -f LICENSE ]]; then
    cp LICENSE "$staging"
    files+=(LICENSE)
  fi
  tar -czf "dist/kubectl-scalebridge_${version}_${platform/\//_}.tar.gz" -C "$staging" "${files[@]}"
done

"$helm" package artifacts/chart --version "${version#v}" --app-version "$version" --destination dist >/dev/null
hack/render-install.sh "$helm" "dist/scalebridge-${version#v}.tgz" >dist/install.yaml
if [[ -n ${DOWNLOAD_URL:-} ]]; then
  artifacts/krew/render.sh "$version" dist "$DOWNLOAD_URL" >dist/scalebridge.yaml
fi

sha256=(sha256sum)
command -v sha256sum >/dev/null || sha256=(shasum -a 256)
(cd dist && "${sha256[@]}" -- *) >"$staging/SHA256SUMS"
mv "$staging/SHA256SUMS" dist
cat dist/SHA256SUMS
