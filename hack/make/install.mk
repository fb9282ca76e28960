.PHONY: manifests verify-manifests

manifests: ## Render artifacts/install.yaml from the chart
	@manifests=$$(hack/render-install.sh "$$(go run ./hack/tool helm)") && printf '%s\n' "$$manifests" > artifacts/install.yaml

verify: verify-manifests
verify-manifests: ## Check the chart, and that artifacts/install.yaml is up to date
	@helm=$$(go run ./hack/tool helm) && "$$helm" lint --quiet --strict --kube-version 1.34.0 artifacts/chart && \
		hack/render-install.sh "$$helm" | diff -u artifacts/install.yaml -
