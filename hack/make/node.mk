.PHONY: test-node

test-node: ## Run the chart under a real kubelet, as root; ARGS='-run X' picks tests
	SCALEBRIDGE_NODE=1 $(E2E) -v -parallel=4 ./test/node $(ARGS)
