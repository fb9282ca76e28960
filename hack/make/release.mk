.PHONY: verify-release

verify: verify-release
verify-release: ## Check that what the commit in hack/released-commit documents and stored is kept
	@go run $(STRIP) ./hack/verify-release "$$(cat hack/released-commit)"
