.PHONY: manifests verify-manifests dist test-faults-long test-members-long

manifests: ## Render artifacts/install.yaml and the kustomize bases from the chart
	@hack/update-manifests.sh "$$(go run ./hack/tool helm)"

verify: verify-manifests
verify-manifests: ## Check the chart, and that what is rendered from it is up to date
	@helm=$$(go run ./hack/tool helm) && "$$helm" lint --quiet --strict --kube-version 1.34.0 artifacts/chart && \
		hack/update-manifests.sh "$$helm" --verify

dist: ## Build static servers, the plugin's archives and the chart into dist/ (VERSION, PLUGIN_PLATFORMS, DOWNLOAD_URL)
	@hack/dist.sh "$$(go run ./hack/tool helm)"

SEED ?= 1
test-faults-long: ## Check 50,000 Scale operations for linearizability under 20 faults (SEED)
	go test -count=1 -timeout=30m -v -run=Linearizable ./test/fault -args -seed=$(SEED) -rounds=5 -operations=50000

test-members-long: ## Check 20,000 on three embedded etcds, under kills, pauses, partitions and wiped volumes (SEED)
	$(E2E) -v -run=LinearizableWhileMembers ./test/fault -args -members -seed=$(SEED) -rounds=3 -operations=20000
