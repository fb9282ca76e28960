.PHONY: bench-scale-in

bench-scale-in: ## Count the jobs that decreases kill, with and without safe scale-in, in a simulator; ARGS=-help lists the options
	@go test -c $(STRIP) -o bin/fleet.test ./test/simulator/fleet
	@bin/fleet.test -test.v -test.run=TestBenchmark -hours=24 $(ARGS)
