.PHONY: guard-chart bench-guard

guard-chart: ## Play the demo's rollout scene and draw its trace as docs/images/guard.svg
	@$(MAKE) --no-print-directory demo ARGS='-scene guard -chart docs/images/guard.svg'

# Only a test can have a fake clock.
bench-guard: ## Compare the stock HPA with the guarded one in a simulator; ARGS=-help lists the options
	@go test -c $(STRIP) -o bin/simulator.test ./test/simulator
	@bin/simulator.test -test.run=TestBenchmark -scenarios=1000 $(ARGS)
