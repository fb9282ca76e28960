.PHONY: test-operators

# KEDA takes over 20 minutes of CPU to build, so it has to be named.
OPERATORS ?= argo kuberay

test-operators: ## Run the guard under real operators, which are built once; OPERATORS=argo picks some
	SCALEBRIDGE_OPERATORS='$(OPERATORS)' $(E2E) -timeout=90m -v -parallel=6 ./test/operators $(ARGS)
