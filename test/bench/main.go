// Command bench measures Scalebridge against its peers, through the real
// aggregator of a control plane on loopback. Each part gets a new cluster.
//
// Everything shares this machine's cores, so only ratios within one run carry
// over to another. It reads memory and CPU time from /proc, and so needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
)

// A part is one experiment. It prints its figures, and adds to the scorecard.
type part struct {
	name, title string
	run         func(*bench, context.Context) error
	// perStore has it repeated for each of -stores.
	perStore bool
}

var parts = []part{
	{"idle", "Memory when idle", (*bench).idle, false},
	{"rates", "Requests to /scale", (*bench).rates, true},
	{"inplace", "The install without the API", (*bench).inPlace, false},
	{"keepcount", "Writes that keep-count has no reason to change", (*bench).keepCount, false},
	{"conflicts", "Writes that meet status churn", (*bench).conflicts, false},
	{"webhook", "The guard's webhook under status churn", (*bench).webhook, false},
	{"polls", "Requests to the host for each poll of an HPA", (*bench).polls, false},
	{"growth", "Ten times the objects", (*bench).growth, true},
	{"strangers", "Other people's objects", (*bench).strangers, false},
	{"namespaces", "Many namespaces in use", (*bench).namespaces, false},
	{"members", "Members of groups at rest", (*bench).members, false},
	{"soak", "Objects that come and go", (*bench).soak, false},
	{"holds", "Many ScaleHolds", (*bench).holds, false},
	{"hpas", "The HPA controller over many workloads", (*bench).manyHPAs, true},
}

// bench holds the flags and the results of one run.
type bench struct {
	objects, clients, rounds int
	slice                    time.Duration
	targetsOnly              bool
	soakFor                  time.Duration
	strangePods              int
	hpas, periods            int
	large                    int
	profileDir               string
	limit                    time.Duration

	// store is the one that is being measured.
	store     store
	scorecard []score
}

func main() {
	b := &bench{}
	chosen := flag.String("parts", "idle,rates,conflicts,members", "what to measure: all, or some of "+strings.Join(partNames(), ","))
	stores := flag.String("stores", string(external), "rates, hpas, growth: repeat them for each of these: external (one server and an etcd), embedded (one server), three (servers)")
	flag.IntVar(&b.objects, "objects", 256, "rates, inplace, keepcount: objects of each kind")
	flag.IntVar(&b.clients, "clients", 16, "rates, inplace, keepcount, growth: concurrent clients")
	flag.IntVar(&b.rounds, "rounds", 7, "rates, inplace, keepcount, conflicts, webhook, growth: rounds, each of which visits every kind")
	flag.DurationVar(&b.slice, "slice", 4*time.Second, "rates, keepcount, conflicts, webhook, growth: time given to one kind in one round")
	flag.BoolVar(&b.targetsOnly, "targets-only", false, "rates, hpas, growth: measure no more than a ScaleTarget beside its peer, and the memory")
	flag.DurationVar(&b.soakFor, "soak", 30*time.Minute, "soak: for how long; this is added to -limit")
	flag.IntVar(&b.strangePods, "pods", 50000, "strangers: pods in namespaces that the server has nothing to do with")
	flag.IntVar(&b.hpas, "hpas", 1000, "polls, holds, hpas: HorizontalPodAutoscalers")
	flag.IntVar(&b.periods, "periods", 2, "polls, holds: HPA periods of 15s to watch")
	flag.IntVar(&b.large, "large", 10000, "growth: objects at the end, half configs and half targets, with two pods each; namespaces: ten times their number")
	flag.StringVar(&b.profileDir, "profile", "", "`directory` for CPU and heap profiles of the server")
	flag.DurationVar(&b.limit, "limit", 20*time.Minute, "time after which a part fails")
	flag.Parse()
	klog.SetLogger(logr.Discard())
	// A reader that leaves, such as head, must not end this before its clean-up.
	signal.Ignore(syscall.SIGPIPE)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := b.run(ctx, *chosen, *stores)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func (b *bench) run(ctx context.Context, chosen, chosenStores string) error {
	names := strings.Split(chosen, ",")
	if chosen == "all" {
		names = partNames()
	}
	if err := b.validate(names); err != nil {
		return err
	}
	stores, err := parseStores(chosenStores)
	if err != nil {
		return err
	}
	fmt.Printf("%d cores (%s), %s\n", runtime.NumCPU(), processorName(), runtime.Version())
	defer b.printScorecard()
	for _, p := range parts {
		if !slices.Contains(names, p.name) {
			continue
		}
		each := stores[:1]
		if p.perStore {
			each = stores
		}
		for _, b.store = range each {
			if err := b.runPart(ctx, p); err != nil {
				return fmt.Errorf("%s: %w", p.name, err)
			}
		}
	}
	return nil
}

func (b *bench) runPart(ctx context.Context, p part) error {
	name, limit := p.name, b.limit
	if p.perStore {
		name += ", " + string(b.store)
	}
	if p.name == "soak" {
		limit += b.soakFor
	}
	fmt.Printf("\n## %s (%s)\n\n", p.title, name)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return p.run(b, ctx)
}

func (b *bench) validate(names []string) error {
	for _, name := range names {
		if !slices.Contains(partNames(), name) {
			return fmt.Errorf("-parts: there is no part %q: use all, or some of %s", name, strings.Join(partNames(), ","))
		}
	}
	switch {
	case min(b.clients, b.rounds, b.periods) < 1 || b.slice <= 0:
		return errors.New("-clients, -rounds, -periods and -slice must be positive")
	case b.objects < b.clients:
		return errors.New("-objects must be at least -clients, so that no two clients write one object")
	case b.hpas < 2 || b.large < 20:
		return errors.New("-hpas must be at least 2, and -large at least 20")
	}
	return nil
}

func partNames() (names []string) {
	for _, p := range parts {
		names = append(names, p.name)
	}
	return names
}
