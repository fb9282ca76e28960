.PHONY: test-operators

test-operators: ## Run the guard under real operators, which are built once; ARGS='-run X' picks tests
	SCALEBRIDGE_OPERATORS=1 $(E2E) -timeout=90m -v -parallel=6 ./test/operators $(ARGS)
