// Command workload is what the pods of a real node run. It uses as much CPU, and
// turns ready as late, as its flags say. With none it only waits, as a pod's sandbox does.
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"os/signal"
	"syscall"
	"time"
)

var (
	milliCPU        = flag.Int("millicpu", 0, "CPU to use, in thousandths of a core")
	startup         = flag.Duration("startup", 0, "how long -startup-millicpu holds in place of -millicpu")
	startupMilliCPU = flag.Int("startup-millicpu", 0, "CPU to use while starting")
	workMilliCPU    = flag.Int("work-millicpu", 50, "CPU to use from a request for /work on")
	listen          = flag.String("listen", "", "address at which to answer a readiness probe")
	readyAfter      = flag.Duration("ready-after", 0, "how long that probe fails")
)

const period = 200 * time.Millisecond

func main() {
	flag.Parse()
	started := time.Now()
	if *listen != "" {
		go func() {
			log.Fatal(http.ListenAndServe(*listen, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/work" {
					go burn(func() int { return *workMilliCPU })
				}
				if time.Since(started) < *readyAfter {
					w.WriteHeader(http.StatusServiceUnavailable)
				}
			})))
		}()
	}
	if *milliCPU > 0 || *startupMilliCPU > 0 {
		go burn(func() int {
			if time.Since(started) < *startup {
				return *startupMilliCPU
			}
			return *milliCPU
		})
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	<-ctx.Done()
}

// burn counts the CPU time that it gets, not the time that passes, so its usage is the same on a busy machine.
func burn(rate func() int) {
	due := used()
	for range time.Tick(period) {
		due += period * time.Duration(rate()) / 1000
		for used() < due {
			continue
		}
	}
}

func used() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
