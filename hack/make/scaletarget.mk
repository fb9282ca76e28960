.PHONY: profile-rules fuzz-paths

profile-rules: ## Derive the chart's RBAC rules from the built-in profiles
	@go test ./pkg/scaling/profiles -run TestTheChartGrants -update
	@$(MAKE) --no-print-directory manifests

fuzz-paths: ## Fuzz the parser of replicasPath for a minute
	@go test ./pkg/scaling/mapping -run '^$$' -fuzz FuzzPath -fuzztime 1m -fuzzminimizetime 10x
