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
    # Imports point down this list, never up:
    #   cmd
    #   pkg/apiserver
    #   pkg/cli
    #   pkg/registry
    #   pkg/controller, pkg/admission
    #   internal/guarding
    #   pkg/targets
    #   internal/subject
    #   internal/scaleclient, and the rest of internal and pkg: clients and caches of the host cluster
    #   pkg/scaling
    #   pkg/generated
    #   pkg/apis
    depguard:
      rules:
        everything:
          files: [$all]
          deny:
            - {pkg: k8s.io/kubernetes, desc: it cannot be required without replace lines}
            - {pkg: sigs.k8s.io/controller-runtime, desc: use client-go and internal/loop}
            - {pkg: github.com/stretchr/testify, desc: use testing and go-cmp}
        product:
          files: ["**/cmd/**", "**/pkg/**", "${base-path}/internal/**", "!$test"]
          deny:
            - {pkg: scalebridge.dev/scalebridge/test, desc: the product does not depend on its tests}
        below-apiserver:
          files: ["**/pkg/**", "${base-path}/internal/**", "!**/pkg/apiserver/**"]
          deny:
            - {pkg: scalebridge.dev/scalebridge/pkg/apiserver, desc: imports point down only}
        below-cli:
          files: ["**/pkg/**", "${base-path}/internal/**", "!**/pkg/apiserver/**", "!**/pkg/cli/**"]
          deny:
            - {pkg: scalebridge.dev/scalebridge/pkg/cli, desc: imports point down only}
        below-registry:
          files: ["**/pkg/**", "${base-path}/internal/**", "!**/pkg/apiserver/**", "!**/pkg/cli/**", "!**/pkg/registry/**"]
          deny:
            - {pkg: scalebridge.dev/scalebridge/pkg/registry, desc: imports point down only}
        below-controllers:
          files: ["**/pkg/**", "${base-path}/internal/**", "!**/pkg/apiserver/**", "!**/pkg/cli/**", "!**/pkg/registry/**", "!**/pkg/controller/**", "!**/pkg/admission/**"]
          deny:
            - {pkg: scalebridge.dev/scalebridge/pkg/controller, desc: imports point down only}
            - {pkg: scalebridge.dev/scalebridge/pkg/admission, desc: imports point down only}
        below-guarding:
          files: ["**/pkg/**", "${base-path}/internal/**", "!**/pkg/apiserver/**", "!**/pkg/cli/**", "!**/pkg/registry/**", "!**/pkg/controller/**", "!**/pkg/admission/**",
            "!**/internal/guarding/**"]
          deny:
            - {pkg: scalebridge.dev/scalebridge/internal/guarding, desc: imports point down only}
        below-targets:
          files: ["**/pkg/**", "${base-path}/internal/**", "!**/pkg/apiserver/**", "!**/pkg/cli/**", "!**/pkg/registry/**", "!**/pkg/controller/**", "!**/pkg/admission/**",
            "!**/internal/guarding/**", "!**/internal/keepcount/**", "!**/pkg/targets/**"]
          deny:
            - {pkg: scalebridge.dev/scalebridge/pkg/targets, desc: imports point down only}
        below-subject:
          files: ["**/pkg/**", "${base-path}/internal/**", "!**/pkg/apiserver/**", "!**/pkg/cli/**", "!**/pkg/registry/**", "!**/pkg/controller/**", "!**/pkg/admission/**",
            "!**/internal/guarding/**", "!**/internal/keepcount/**", "!**/pkg/targets/**", "!**/internal/subject/**"]
          deny:
            - {pkg: scalebridge.dev/scalebridge/internal/subject, desc: imports point down only}
        scaling:
          files: ["**/pkg/scaling/**"]
          list-mode: lax
          allow: [scalebridge.dev/scalebridge/pkg/scaling, scalebridge.dev/scalebridge/pkg/apis/]
          deny:
            - {pkg: scalebridge.dev/scalebridge, desc: imports point down only}
            - {pkg: k8s.io/client-go/kubernetes, desc: the rules are pure and do no I/O}
            - {pkg: k8s.io/client-go/dynamic, desc: the rules are pure and do no I/O}
            - {pkg: k8s.io/client-go/rest, desc: the rules are pure and do no I/O}
            - {pkg: net/http, desc: the rules are pure and do no I/O}
        apis:
          files: ["**/pkg/apis/**"]
          list-mode: lax
          allow: [scalebridge.dev/scalebridge/pkg/apis/]
          deny:
            - {pkg: scalebridge.dev/scalebridge, desc: imports point down only}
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
