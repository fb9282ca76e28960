#!/usr/bin/env bash
# Prints the chart for kubectl apply. Takes the paths of helm and of the chart, and further arguments for Helm.
set -euo pipefail
cd "$(dirname "$0")/.."

cat <<EOF
# Generated from artifacts/chart by \`make manifests\`. Do not edit.
# Deleting these objects deletes the store, but no pod of a workload. See docs/operations.md.
apiVersion: v1
kind: Namespace
metadata:
  name: scalebridge-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
EOF
# Versions of Helm differ in their blank lines.
"${1:-helm}" template scalebridge "${2:-artifacts/chart}" --namespace scalebridge-system --kube-version 1.34.0 "${@:3}" | sed '/^$/d'
