package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"scalebridge.dev/scalebridge/test/cluster"
)

// members counts what the host is asked about the members of groups in which nothing happens.
func (b *bench) members(ctx context.Context) error {
	e, err := b.startTestbed(ctx, cluster.Options{Controllers: noControllers})
	if err != nil {
		return err
	}
	defer e.Stop()
	const existing, missing, groupSize = 200, 500, 50
	if err := e.populate(ctx, deployment, population{objects: existing, replicas: 1, running: true}); err != nil {
		return err
	}
	t := table{{"LOCAL MEMBERS", "WATCHES", "REQUESTS A MINUTE", "OTHERS, FOR THE LEASE AND THE REGISTRATION"}}
	sinceStart := e.Audit()
	for _, stage := range []struct {
		title      string
		first, end int
	}{{fmt.Sprint(existing, " at rest"), 0, existing}, {fmt.Sprint("and ", missing, " that do not exist"), existing, existing + missing}} {
		for first := stage.first; first < stage.end; first += groupSize {
			var members []string
			for i := range groupSize {
				members = append(members, fmt.Sprintf(`{"name":"m%d","targetRef":{"apiVersion":"apps/v1","kind":"Deployment","name":%q}}`, i, deployment.name(first+i)))
			}
			name := fmt.Sprint("group-", first)
			if err := e.create(ctx, object{groups, "ScaleGroup", name, name, `{"policy":"Observe","members":[` + strings.Join(members, ",") + `]}`}); err != nil {
				return err
			}
		}
		progress("watching for a minute")
		if err := sleep(ctx, 15*time.Second); err != nil {
			return err
		}
		atRest := e.Audit()
		if err := sleep(ctx, time.Minute); err != nil {
			return err
		}
		forMembers := func(r cluster.Request) bool { return strings.HasPrefix(r.URI, "/apis/apps/") }
		requests, requestsErr := countRequests(atRest, forMembers)
		others, othersErr := countRequests(atRest, func(r cluster.Request) bool { return !forMembers(r) })
		watches, watchesErr := countRequests(sinceStart, func(r cluster.Request) bool { return forMembers(r) && r.Verb == "watch" })
		if err := errors.Join(requestsErr, othersErr, watchesErr); err != nil {
			return err
		}
		t.add("%s\t%d\t%d\t%d", stage.title, watches, requests, others)
		b.score("Requests a minute for members, "+stage.title, float64(requests), atMost(40, 0))
	}
	t.print()
	return nil
}

func countRequests(audit cluster.Audit, counts func(cluster.Request) bool) (n int, err error) {
	requests, err := audit.Requests(cluster.ServerUser)
	for _, request := range requests {
		if counts(request) {
			n++
		}
	}
	return n, err
}
