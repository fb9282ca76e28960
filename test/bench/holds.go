package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"scalebridge.dev/scalebridge/internal/hold/rules"
	policyv1 "scalebridge.dev/scalebridge/pkg/apis/policy/v1"
	"scalebridge.dev/scalebridge/test/cluster"
)

// holds raises many Deployments by a floor each. The peer is what people do without one: they edit each HPA's minReplicas.
func (b *bench) holds(ctx context.Context) error {
	e, err := b.startTestbed(ctx, cluster.Options{HPAPeriod: stockHPAPeriod, Controllers: []string{hpaController}})
	if err != nil {
		return err
	}
	defer e.Stop()
	e.ControllerManager.Kill()
	if err := e.autoscale(ctx, b.hpas, deployment); err != nil {
		return err
	}
	hpas, err := e.Kube.AutoscalingV2().HorizontalPodAutoscalers(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	byEdits, err := e.timeUntil(ctx, deployment, b.hpas, 3, func() error {
		return inParallel(ctx, b.hpas, func(ctx context.Context, i int) error {
			_, err := e.Kube.AutoscalingV2().HorizontalPodAutoscalers(namespace).Patch(ctx, hpas.Items[i].Name, types.MergePatchType, []byte(`{"spec": {"minReplicas": 3}}`), metav1.PatchOptions{})
			return err
		})
	})
	if err != nil {
		return err
	}
	without, err := memoryOf(e.Server.Process)
	if err != nil {
		return err
	}

	holds := e.Scalebridge.PolicyV1().ScaleHolds(namespace)
	byHolds, err := e.timeUntil(ctx, deployment, b.hpas, 9, func() error {
		return inParallel(ctx, b.hpas, func(ctx context.Context, i int) error {
			ref := hpas.Items[i].Spec.ScaleTargetRef
			_, err := holds.Create(ctx, &policyv1.ScaleHold{ObjectMeta: metav1.ObjectMeta{Name: ref.Name}, Spec: policyv1.ScaleHoldSpec{
				TargetRef: &policyv1.WorkloadReference{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name}, MinReplicas: new(int32(9)),
			}}, metav1.CreateOptions{})
			return err
		})
	})
	if err != nil {
		return err
	}
	err = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		list, err := holds.List(ctx, metav1.ListOptions{})
		return err == nil && !slices.ContainsFunc(list.Items, func(hold policyv1.ScaleHold) bool { return !rules.IsActive(&hold) }), err
	})
	// Each HPA's first held write leaves an Event.
	progress("waiting for every HPA to meet its floor")
	if err := errors.Join(err, sleep(ctx, 4*stockHPAPeriod)); err != nil {
		return err
	}

	audit, duration := e.Audit(), time.Duration(b.periods)*stockHPAPeriod
	sleepErr := sleep(ctx, duration)
	ofServer, serverErr := audit.Requests(cluster.ServerUser)
	ofHPA, hpaErr := audit.Requests(cluster.HPAUser)
	with, memoryErr := memoryOf(e.Server.Process)
	if err := errors.Join(sleepErr, serverErr, hpaErr, memoryErr); err != nil {
		return err
	}
	held := len(slices.DeleteFunc(ofHPA, func(r cluster.Request) bool { return r.Subresource != "scale" || !r.IsWrite() }))
	ofServer = slices.DeleteFunc(ofServer, isUpkeep)
	if held == 0 {
		return errors.New("no HPA has asked for fewer")
	}
	t := table{{fmt.Sprint("RAISING ", b.hpas, " DEPLOYMENTS"), "SECONDS", "THE SERVER'S MIB"}}
	t.add("by editing each HPA\t%.1f\t%.0f", byEdits.Seconds(), without.resident)
	t.add("by a hold each\t%.1f\t%.0f", byHolds.Seconds(), with.resident)
	t.print()
	fmt.Printf("\nIn %s the holds kept %d writes, and the server made %d requests beside its upkeep: %v\n", duration, held, len(ofServer), ofServer[:min(len(ofServer), 5)])
	b.score("Time to raise all by holds, to that by editing the HPAs", byHolds.Seconds()/byEdits.Seconds(), atMost(2, 1))
	b.score("Requests to the host while holds keep their counts", float64(len(ofServer)), atMost(0, 0))
	return nil
}

// isUpkeep is true of what the server asks with or without a hold: it renews its Lease and its watches, and checks its certificate.
func isUpkeep(r cluster.Request) bool {
	checksCertificate := r.Verb == "get" && slices.Contains([]string{"secrets", "apiservices", "mutatingwebhookconfigurations"}, r.Resource)
	return r.Resource == "leases" || r.Verb == "watch" || checksCertificate
}
