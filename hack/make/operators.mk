.PHONY: test-operators

OPERATORS ?= argo kuberay keda flagger knative argo-cd flux

test-operators: export SCALEBRIDGE_EVERY_KIND := 1
test-operators: ## Test under real operators, which are built once; OPERATORS=argo picks some
	SCALEBRIDGE_OPERATORS='$(OPERATORS)' $(E2E) -timeout=90m -v -parallel=6 ./test/operators $(ARGS)
	$(if $(filter argo-cd flux,$(OPERATORS)),$(E2E) -run TestACountSurvivesEveryDelivery ./test/e2e)
