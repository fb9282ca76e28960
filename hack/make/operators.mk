.PHONY: test-operators

OPERATORS ?= argo keda kuberay

test-operators: ## Run the guard under real operators, which are built once; OPERATORS=argo picks some
	SCALEBRIDGE_OPERATORS='$(OPERATORS)' $(E2E) -timeout=90m -v -parallel=6 ./test/operators $(ARGS)
