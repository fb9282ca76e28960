#!/usr/bin/env bash
# Builds the server, and pushes it as REGISTRY/scalebridge:VERSION. Takes the path of hack/image's program; reads SERVER_PLATFORMS too.
set -euo pipefail
cd "$(dirname "$0")/.."
source hack/build.sh

read -ra platforms <<<"${SERVER_PLATFORMS:-linux/amd64 linux/arm64}"
linux='linux/[a-z0-9]+'
if [[ ! ${platforms[*]:-} =~ ^$linux(\ $linux)*$ ]]; then
  echo "SERVER_PLATFORMS must be like \"linux/amd64 linux/arm64\", not \"$SERVER_PLATFORMS\"" >&2
  exit 1
fi
# With no binary it only checks the registry, so that a mistake does not cost a build.
"$1" "${REGISTRY:-}" "$version"

servers=()
for platform in "${platforms[@]}"; do
  server=bin/$platform/scalebridge-apiserver
  build ./cmd/apiserver "$platform" "$server"
  servers+=("$server")
done
"$1" "$REGISTRY" "$version" "${servers[@]}"
