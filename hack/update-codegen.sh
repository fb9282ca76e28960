#!/usr/bin/env bash
# Regenerates everything that derives from the API types.
#
#   hack/update-codegen.sh [--verify] [helpers] [openapi] [client] [crd]
#
# With no step named, all run. With --verify it fails if that changed anything.
set -euo pipefail
cd "$(dirname "$0")/.."

module=$(go list -m)
apis=$module/pkg/apis
versions=("$apis/apps/v1" "$apis/openshiftapps/v1" "$apis/scalebridge/v1")
# The host serves these, as custom resources.
custom=("$apis/policy/v1")
all=("${versions[@]}" "${custom[@]}")
crds=artifacts/chart/definitions
generated=$module/pkg/generated

gen() {
  go tool "$1" --go-header-file /dev/null "${@:2}"
}

helpers() {
  find pkg/apis \( -name 'zz_generated.deepcopy.go' -o -name 'zz_generated.defaults.go' -o -name 'zz_generated.conversion.go' \) -delete
  gen deepcopy-gen --output-file zz_generated.deepcopy.go "${all[@]}" "$apis"/{apps,autoscaling,scalebridge}
  gen defaulter-gen --output-file zz_generated.defaults.go "${versions[@]}"
  gen conversion-gen --output-file zz_generated.conversion.go "${versions[@]}"
}

openapi() {
  local foreign=(k8s.io/apimachinery/pkg/{apis/meta/v1,runtime,version,api/resource,util/intstr} k8s.io/api/{core,autoscaling}/v1)
  gen openapi-gen --output-file zz_generated.openapi.go --output-dir pkg/generated/openapi --output-pkg "$generated/openapi" \
    --output-model-name-file zz_generated.model_name.go --report-filename /dev/null \
    "${foreign[@]/#/--readonly-pkg=}" "${foreign[@]}" "${versions[@]}"
}

client() {
  rm -rf pkg/generated/{applyconfiguration,clientset,informers,listers}
  gen applyconfiguration-gen --output-dir pkg/generated/applyconfiguration --output-pkg "$generated/applyconfiguration" \
    --external-applyconfigurations k8s.io/api/core/v1.PodTemplateSpec:k8s.io/client-go/applyconfigurations/core/v1 "${all[@]}"
  gen client-gen --output-dir pkg/generated/clientset --output-pkg "$generated/clientset" --clientset-name versioned \
    --apply-configuration-package "$generated/applyconfiguration" --input-base "$apis" "${all[@]/#$apis\//--input=}"
  gen lister-gen --output-dir pkg/generated/listers --output-pkg "$generated/listers" "${all[@]}"
  gen informer-gen --output-dir pkg/generated/informers --output-pkg "$generated/informers" \
    --versioned-clientset-package "$generated/clientset/versioned" --listers-package "$generated/listers" "${all[@]}"
}

crd() {
  rm -rf $crds
  go tool controller-gen crd "${custom[@]/#/paths=}" output:dir=$crds
}

checksums() {
  find pkg/apis pkg/generated $crds -type f -exec cksum {} + | sort -k3
}

before=
if [[ ${1:-} == --verify ]]; then
  before=$(checksums)
  shift
fi
(($#)) || set -- helpers openapi client crd
for step; do
  case $step in
    helpers | openapi | client | crd) "$step" ;;
    *) echo "unknown step $step: use helpers, openapi, client or crd" >&2 && exit 2 ;;
  esac
done
if [[ -n $before ]] && ! diff <(echo "$before") <(checksums) >&2; then
  echo "Generated code was out of date. It has been regenerated: commit the result." >&2
  exit 1
fi
