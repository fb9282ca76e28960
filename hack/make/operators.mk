.PHONY: test-operators

OPERATORS ?= argo kuberay keda knative

test-operators: ## Test under real operators, which are built once; OPERATORS=argo picks some
	SCALEBRIDGE_OPERATORS='$(OPERATORS)' $(E2E) -timeout=90m -v -parallel=6 ./test/operators $(ARGS)
