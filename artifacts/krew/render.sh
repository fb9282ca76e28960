#!/usr/bin/env bash
# Prints the krew manifest for the plugin's archives in DIST_DIR, which are to be published under BASE_URL.
set -euo pipefail

if [[ $# -ne 3 ]]; then
  echo "usage: $0 VERSION DIST_DIR BASE_URL" >&2
  exit 2
fi
version=$1 dist=$2 base_url=${3%/}

shopt -s nullglob
archives=("$dist/kubectl-scalebridge_${version}"_*_*.tar.gz)
if [[ ${#archives[@]} -eq 0 ]]; then
  echo "$dist holds no kubectl-scalebridge_${version}_OS_ARCH.tar.gz; run make dist" >&2
  exit 1
fi

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d' ' -f1
}

head=$(grep -v '^#' "$(dirname "$0")/scalebridge.yaml")
# krew wants the v.
echo "${head/@VERSION@/v${version#v}}"
for archive in "${archives[@]}"; do
  name=$(basename "$archive" .tar.gz)
  IFS=_ read -r os arch <<<"${name#"kubectl-scalebridge_${version}_"}"
  binary=kubectl-scalebridge
  if [[ $os == windows ]]; then binary+=.exe; fi
  cat <<PLATFORM
  - selector:
      matchLabels: {os: $os, arch: $arch}
    uri: $base_url/$name.tar.gz
    sha256: "$(sha256 <"$archive")"
    bin: $binary
PLATFORM
done
