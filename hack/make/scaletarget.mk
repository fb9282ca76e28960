.PHONY: profile-docs fuzz-paths

profile-docs: ## Write the table of built-in profiles in docs/profiles.md
	@go test ./internal/scaletarget/profiles -run TestTheManualLists -update

fuzz-paths: ## Fuzz the parser of replicasPath for a minute
	@go test ./internal/scaletarget/mapping -run '^$$' -fuzz FuzzPath -fuzztime 1m -fuzzminimizetime 10x
