// Command demo starts a real control plane on loopback, shows the stock
// HorizontalPodAutoscaler at work through Scalebridge, and cleans up.
//
// It exits with 1 if a scene does not end as it should. With -dev it plays
// nothing, and leaves the cluster up until it is interrupted.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"scalebridge.dev/scalebridge/test/cluster"
)

// sceneLimit is far more than a scene needs, even on a busy machine.
const sceneLimit = 5 * time.Minute

// A scene is one story, played in a namespace of the same name.
type scene struct {
	name, title string
	// prepare, if set, installs CRDs. It runs before the controller manager
	// starts, which would otherwise need 30 seconds to learn of them.
	prepare func(context.Context, *cluster.Cluster) error
	play    func(context.Context, *stage) error
}

func main() {
	dev := flag.Bool("dev", false, "play no scene, and leave the cluster up until Ctrl-C")
	only := flag.String("scene", "", "play only this scene: "+strings.Join(sceneNames(), ", "))
	flag.Parse()
	klog.SetLogger(logr.Discard())
	// A reader that leaves, such as head, must not end this before its clean-up.
	signal.Ignore(syscall.SIGPIPE)

	// The signals stay caught, so that a second Ctrl-C cannot cut the clean-up short.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *dev, *only)
	interrupted := ctx.Err() != nil
	stop()
	switch {
	case err == nil:
	case interrupted:
		fmt.Fprintln(os.Stderr, "Interrupted.")
		os.Exit(130)
	default:
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, dev bool, only string) error {
	chosen := slices.DeleteFunc(slices.Clone(scenes), func(s scene) bool { return only != "" && s.name != only })
	if len(chosen) == 0 {
		return fmt.Errorf("there is no scene %q: choose from %s", only, strings.Join(sceneNames(), ", "))
	}
	c, err := cluster.Start(ctx, cluster.Options{NoControllerManager: true, Progress: step, Scalebridge: cluster.Installation{Set: []string{"scaleIn.enabled=true"}}})
	if err != nil {
		return err
	}
	if err = perform(ctx, c, dev, chosen); err != nil && ctx.Err() == nil {
		c.Halt()
		return fmt.Errorf("%w\n(the logs are in %s)", err, c.Dir)
	}
	fmt.Println()
	step("stopping the cluster and removing its files")
	c.Stop()
	return err
}

func perform(ctx context.Context, c *cluster.Cluster, dev bool, chosen []scene) error {
	for _, s := range chosen {
		if s.prepare != nil {
			if err := s.prepare(ctx, c); err != nil {
				return fmt.Errorf("preparing scene %s: %w", s.name, err)
			}
		}
	}
	step("starting kube-controller-manager")
	if err := c.ControllerManager.Start(ctx); err != nil {
		return err
	}
	if dev {
		serveDeveloper(ctx, c)
		return nil
	}
	for i, s := range chosen {
		heading := fmt.Sprintf("%d. %s", i+1, s.title)
		fmt.Printf("\n%s\n%s\n", heading, strings.Repeat("=", len(heading)))
		if err := s.playOn(ctx, c); err != nil {
			return fmt.Errorf("scene %s: %w", s.name, err)
		}
	}
	return nil
}

func (s scene) playOn(ctx context.Context, c *cluster.Cluster) error {
	ctx, cancel := context.WithTimeout(ctx, sceneLimit)
	defer cancel()
	if err := c.EnsureNamespace(ctx, s.name); err != nil {
		return err
	}
	return s.play(ctx, &stage{Cluster: c, namespace: s.name})
}

func sceneNames() (names []string) {
	for _, s := range scenes {
		names = append(names, s.name)
	}
	return names
}

func step(text string) { fmt.Println("==>", text) }
