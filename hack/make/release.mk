.PHONY: verify-release

verify: verify-release
verify-release: ## Check that nothing of the commit in hack/released-commit has been removed
	@go run $(STRIP) ./hack/verify-release "$$(cat hack/released-commit)"
