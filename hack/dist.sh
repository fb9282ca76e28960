#!/usr/bin/env bash
# Builds a release into dist/. Takes the path of helm; reads VERSION, SERVER_PLATFORMS,
# PLUGIN_PLATFORMS, DOWNLOAD_URL and RELEASED_IMAGE, which becomes the chart's image.repository.
set -euo pipefail
cd "$(dirname "$0")/.."
helm=${1:-helm}
source hack/build.sh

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

cp -R artifacts/chart "$staging/chart"
if [[ -n ${RELEASED_IMAGE:-} ]]; then
  awk '$0 == "  repository: scalebridge" {$0 = "  repository: \"" ENVIRON["RELEASED_IMAGE"] "\""; found = 1} {print} END {exit !found}' \
    artifacts/chart/values.yaml >"$staging/chart/values.yaml" || {
    echo "artifacts/chart/values.yaml has no line \"  repository: scalebridge\" to replace" >&2
    exit 1
  }
fi
"$helm" package "$staging/chart" --version "${version#v}" --app-version "$version" --destination dist >/dev/null
hack/render-install.sh "$helm" "dist/scalebridge-${version#v}.tgz" >dist/install.yaml
if [[ -n ${DOWNLOAD_URL:-} ]]; then
  artifacts/krew/render.sh "$version" dist "$DOWNLOAD_URL" >dist/scalebridge.yaml
fi

sha256=(sha256sum)
command -v sha256sum >/dev/null || sha256=(shasum -a 256)
(cd dist && "${sha256[@]}" -- *) >"$staging/SHA256SUMS"
mv "$staging/SHA256SUMS" dist
cat dist/SHA256SUMS
