package storeidentity

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
)

// Record is the host's record of a store that embedded etcds share. It needs no Etcd.
// embeddedetcd.Record explains generations.
type Record Config

// Read returns no identity if the host relies on no store, or that has been given up.
func (r Record) Read(ctx context.Context) (identity string, generation int64, shared bool, err error) {
	record, generation, err := r.read(ctx)
	if err != nil {
		return "", 0, false, err
	}
	if identity = record.Data[recordKey]; identity == r.Abandon {
		identity = ""
	}
	return identity, generation, generation != 0 && record.Data[sharedKey] == record.Data[generationKey], nil
}

// Advance claims the store, and replaces the generation unless another server has done so first.
func (r Record) Advance(ctx context.Context, store clientv3.KV, from, to int64) error {
	r.Etcd = store
	claimed, err := Claim(ctx, Config(r))
	if err != nil {
		return err
	}
	record, generation, err := r.read(ctx)
	switch {
	case err != nil || generation == to:
		return err
	// A claim that replaces the identity leaves no generation.
	case record.Data[recordKey] != claimed.identity, generation != from && generation != 0:
		return errors.New("another member has just recorded its store")
	}
	return r.write(ctx, record, to)
}

// Share marks a generation as one that has had several voters, unless another has been recorded since.
func (r Record) Share(ctx context.Context, generation int64) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		record, recorded, err := r.read(ctx)
		if err != nil || recorded != generation {
			return err
		}
		record.Data[sharedKey] = record.Data[generationKey]
		return r.write(ctx, record, generation)
	})
}

// ServeAlone refuses a single server's store if members have served since it was last the truth.
// restored is when it was made from a snapshot. Their volumes are then outdated in turn.
func (r Record) ServeAlone(ctx context.Context, restored int64) error {
	record, generation, err := r.read(ctx)
	switch {
	case err != nil || generation == 0 || generation == restored:
		return err
	case restored < generation:
		return errors.New("refusing to serve: the store has been on several servers since this copy of it was made. " +
			"Bring those back, or restore a snapshot of theirs into --data-dir")
	}
	return r.write(ctx, record, restored)
}

func (r Record) read(ctx context.Context) (_ *corev1.ConfigMap, generation int64, _ error) {
	record, err := readRecord(ctx, Config(r))
	if err != nil || record.Data[generationKey] == "" {
		return record, 0, err
	}
	if generation, err = strconv.ParseInt(record.Data[generationKey], 10, 64); err != nil {
		return nil, 0, fmt.Errorf("the key %s of the ConfigMap %s/%s is not a number; remove it", generationKey, r.Namespace, recordName)
	}
	return record, generation, nil
}

func (r Record) write(ctx context.Context, record *corev1.ConfigMap, generation int64) error {
	record.Data[generationKey] = strconv.FormatInt(generation, 10)
	if err := save(ctx, Config(r), record); err != nil {
		return fmt.Errorf("recording the store's generation in the ConfigMap %s/%s: %w", r.Namespace, recordName, err)
	}
	return nil
}
