.PHONY: guard-chart

guard-chart: ## Play the demo's rollout scene and draw its trace as docs/images/guard.svg
	@$(MAKE) --no-print-directory demo ARGS='-scene guard -chart docs/images/guard.svg'
