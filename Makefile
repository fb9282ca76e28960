# A target that is followed by "## text" appears in `make help`.
SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.DEFAULT_GOAL := help

# Tests, linters and releases compile alike, so that they share one build cache. `make lint` runs go vet.
export GOFLAGS += -trimpath -vet=off
export CGO_ENABLED := 0

# Binaries without debug information link in half the time.
STRIP := -ldflags='-s -w'
# The end-to-end tests run programs that go test's cache knows nothing of.
E2E := go test $(STRIP) -count=1 -timeout=30m

KUBE_VERSIONS ?= 1.30 1.34 1.37

.PHONY: help build generate verify verify-codegen verify-modules lint test test-race test-race-server test-matrix demo dev bench clean

help: ## List the tasks
	@grep -hE '^[a-z0-9-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /\t/' | awk -F'\t' '{printf "  %-18s %s\n", $$1, $$2}'

demo: ## Watch a stock HPA scale through Scalebridge, on a throwaway control plane
	@echo "==> building the demo (about 5 minutes if Go's build cache is empty)"
	@go build $(STRIP) -o bin/demo ./test/demo
	@exec bin/demo $(ARGS)

dev: ## Start that control plane and leave it up until Ctrl-C
	@$(MAKE) --no-print-directory demo ARGS='-dev $(ARGS)'

build: ## Build the server and the kubectl plugin into bin/
	go build $(STRIP) -o bin/ ./cmd/...

test: test-race ## Run every test, the end-to-end ones too
	$(E2E) -p 1 ./cmd/... ./hack/... ./test/...

test-race: ## Run the unit tests, with the race detector
	CGO_ENABLED=1 go test $(STRIP) -race ./pkg/... ./internal/...

# A test cluster deletes its logs, so the server writes its race reports to files of their own.
test-race-server: ## Run the main job, the contract and the guard against a server with the race detector
	CGO_ENABLED=1 go build $(STRIP) -race -o bin/race/apiserver ./cmd/apiserver
	@rm -f bin/race/report.*
	@status=0; \
	GORACE='log_path="$(CURDIR)/bin/race/report"' SCALEBRIDGE_BINARY='$(CURDIR)/bin/race/apiserver' \
		$(E2E) -run '^Test(MainJob|ScaleContract|Guard)' ./test/e2e || status=$$?; \
	if compgen -G 'bin/race/report.*' >/dev/null; then cat bin/race/report.*; echo "the server has a data race" >&2; exit 1; fi; \
	exit $$status

test-matrix: ## Run the main job, and the labels' own, on each of KUBE_VERSIONS (1.30 1.34 1.37)
	@for version in $(KUBE_VERSIONS); do \
		echo "==> Kubernetes $$version"; \
		KUBE_VERSION=$$version $(E2E) -run '^Test(MainJob|TheLabelLeavesNothing|WhoeverMeansACount|TheLabelLeavesTheCountToTheHPA|TheGuardLosesNoWrite|TheServerCanMarkPods)' ./test/e2e; \
	done

bench: ## Measure /scale against its peers; ARGS=-help lists the options
	@go build $(STRIP) -o bin/bench ./test/bench
	@exec bin/bench $(ARGS)

# The linter's cache holds absolute paths. Shared with a checkout that has gone, it reports generated code.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint: ## Run go build, go vet and golangci-lint
	go build ./...
	go vet ./...
	go -C hack/image vet ./...
	linter=$$(go run ./hack/tool golangci-lint) && "$$linter" run ./... && cd hack/image && "$$linter" run ./...

generate: ## Regenerate the code that derives from the API types
	hack/update-codegen.sh

verify: verify-codegen verify-modules ## Check that every generated file is up to date, and that the release is kept

verify-codegen:
	hack/update-codegen.sh --verify

verify-modules:
	go mod tidy -diff

clean: ## Remove what was built
	rm -rf bin dist

include $(wildcard hack/make/*.mk)
