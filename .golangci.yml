version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - importas
    - intrange
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    # Imports point down the layout in docs/architecture.md, and no feature imports another.
    depguard:
      rules:
        everything:
          files: [$all]
          deny:
            - {pkg: k8s.io/kubernetes, desc: it cannot be required without replace lines}
            - {pkg: sigs.k8s.io/controller-runtime, desc: use client-go and internal/kube/loop}
            - {pkg: github.com/stretchr/testify, desc: use testing and go-cmp}
        product:
          files: ["${base-path}/cmd/**", "${base-path}/pkg/**", "${base-path}/internal/**", "!$test"]
          deny:
            - {pkg: scalebridge.dev/scalebridge/test, desc: the product does not depend on its tests}
        registry:
          files: ["${base-path}/pkg/registry/**", "!$test"]
          deny:
            - {pkg: scalebridge.dev/scalebridge/internal/apiserver, desc: imports point down only}
            - {pkg: scalebridge.dev/scalebridge/internal/cli, desc: imports point down only}
        # Each of the rest may import itself, what it allows here, and no more of ours.
        kube: &layer
          files: ["${base-path}/internal/kube/**", "!$test"]
          list-mode: lax
          allow: [&kube scalebridge.dev/scalebridge/internal/kube]
          deny:
            - {pkg: scalebridge.dev/scalebridge/internal, desc: "imports point down only, and no feature imports another"}
            - {pkg: scalebridge.dev/scalebridge/pkg/registry, desc: imports point down only}
        apis: {<<: *layer, files: ["${base-path}/pkg/apis/**"], allow: []}
        hpa: {<<: *layer, files: ["${base-path}/internal/hpa/**", "!$test"], allow: [*kube, &hpa scalebridge.dev/scalebridge/internal/hpa]}
        scale: {<<: *layer, files: ["${base-path}/internal/scale/**", "!$test"], allow: [*kube, *hpa, &scale scalebridge.dev/scalebridge/internal/scale/]}
        deploymentconfig: {<<: *layer, files: ["${base-path}/internal/deploymentconfig/**", "!$test"], allow: [*kube, *hpa, *scale, scalebridge.dev/scalebridge/internal/deploymentconfig]}
        scaletarget: {<<: *layer, files: ["${base-path}/internal/scaletarget/**", "!$test"], allow: [*kube, *hpa, *scale, scalebridge.dev/scalebridge/internal/scaletarget]}
        scalegroup: {<<: *layer, files: ["${base-path}/internal/scalegroup/**", "!$test"], allow: [*kube, *hpa, *scale, scalebridge.dev/scalebridge/internal/scalegroup]}
        guard: {<<: *layer, files: ["${base-path}/internal/guard/**", "!$test"], allow: [*kube, *hpa, *scale, scalebridge.dev/scalebridge/internal/guard]}
        hold: {<<: *layer, files: ["${base-path}/internal/hold/**", "!$test"], allow: [*kube, *hpa, *scale, scalebridge.dev/scalebridge/internal/hold]}
        keepcount: {<<: *layer, files: ["${base-path}/internal/keepcount/**", "!$test"], allow: [*kube, *hpa, *scale, scalebridge.dev/scalebridge/internal/keepcount]}
        scalein: {<<: *layer, files: ["${base-path}/internal/scalein/**", "!$test"], allow: [*kube, *hpa, *scale, scalebridge.dev/scalebridge/internal/scalein]}
        knative: {<<: *layer, files: ["${base-path}/internal/knative/**", "!$test"], allow: [*kube, *hpa, *scale, scalebridge.dev/scalebridge/internal/knative]}
    importas:
      alias:
        - {pkg: k8s.io/api/autoscaling/(v\d), alias: autoscaling$1}
        - {pkg: k8s.io/api/(core|rbac|authorization|authentication|admissionregistration)/v1, alias: "${1}v1"}
        - {pkg: k8s.io/apimachinery/pkg/api/errors, alias: apierrors}
        - {pkg: k8s.io/apimachinery/pkg/apis/meta/v1, alias: metav1}
        - {pkg: k8s.io/apimachinery/pkg/util/runtime, alias: utilruntime}
        - {pkg: k8s.io/apiserver/pkg/server, alias: genericapiserver}
        - {pkg: scalebridge.dev/scalebridge/pkg/apis/(apps|openshiftapps|scalebridge)/v1, alias: "${1}v1"}
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allow-types-before: "*testing.T,testing.TB"}]
        - name: error-return
        - name: error-naming
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
  exclusions:
    generated: strict
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [scalebridge.dev/scalebridge]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
