// Package storeidentity keeps the server from answering out of the wrong store. The garbage
// collector deletes the pods of an owner that is not found, so an empty or foreign etcd must never
// be taken for the truth. Each store holds a random identity, and the host cluster records which
// one it relies on.
package storeidentity

import (
	"context"
	"fmt"
	"path"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
)

// These names are part of the storage format.
const (
	recordName = "scalebridge-store"
	recordKey  = "identity"
	// generationKey is there once the store has had several members.
	generationKey = "generation"
	// sharedKey holds the last generation that has had several voters.
	sharedKey = "shared-generation"
	storeKey  = "store-identity"
)

// Config names a store, and the cluster that it is to serve.
type Config struct {
	Etcd   clientv3.KV
	Prefix string

	Host      kubernetes.Interface
	Namespace string

	// Abandon is the identity of a store that an administrator has given up.
	Abandon string
	// Shared says that Etcd is one member of a cluster, and so keeps a request waiting when it has no quorum.
	Shared bool
}

// Claim returns the store if the host relies on it, on none yet, or on the abandoned one.
func Claim(ctx context.Context, config Config) (*Store, error) {
	s := &Store{etcd: config.Etcd, key: path.Join("/", config.Prefix, storeKey), shared: config.Shared}
	s.available.Store(newSpell())
	s.replaced, s.markReplaced = context.WithCancelCause(context.Background())
	raced := func(err error) bool { return apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) }
	if err := retry.OnError(retry.DefaultBackoff, raced, func() error { return s.claim(ctx, config) }); err != nil {
		return nil, err
	}
	klog.FromContext(ctx).Info("Using the store", "identity", s.identity)
	return s, nil
}

func (s *Store) claim(ctx context.Context, config Config) error {
	// The record is read first and written last, so a replica that starts beside another never
	// sees a record of an identity that is not stored yet.
	record, err := readRecord(ctx, config)
	if err != nil {
		return err
	}
	if err := s.load(ctx); err != nil {
		return err
	}

	switch recorded := record.Data[recordKey]; {
	case recorded != "" && recorded == s.identity:
		return nil
	case recorded != "" && recorded != config.Abandon:
		return fmt.Errorf("refusing to serve: this cluster uses the store with identity %s, but this store %s. "+
			"Bring back its volume or etcd, or restore a snapshot; if it is lost for good, start with --accept-new-store=%s",
			recorded, describe(s.identity), recorded)
	}

	if s.identity == "" {
		absent := clientv3.Compare(clientv3.CreateRevision(s.key), "=", 0)
		if _, err := s.etcd.Txn(ctx).If(absent).Then(clientv3.OpPut(s.key, string(uuid.NewUUID()))).Commit(); err != nil {
			return fmt.Errorf("giving the store an identity: %w", err)
		}
		if err := s.load(ctx); err != nil {
			return err
		}
	}
	record.Data = map[string]string{recordKey: s.identity}
	if err := save(ctx, config, record); err != nil {
		return fmt.Errorf("recording the store's identity in the ConfigMap %s/%s: %w", config.Namespace, recordName, err)
	}
	return nil
}

func readRecord(ctx context.Context, config Config) (*corev1.ConfigMap, error) {
	record, err := config.Host.CoreV1().ConfigMaps(config.Namespace).Get(ctx, recordName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: recordName}}, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the store's identity from the host cluster: %w", err)
	}
	return record, nil
}

// load tries until ctx ends, since one member of an etcd may be silent while the others answer.
func (s *Store) load(ctx context.Context) error {
	for {
		response, err := s.read(ctx)
		if err == nil {
			s.identity, s.cluster = identityIn(response), response.Header.ClusterId
			s.revision.Store(response.Header.Revision)
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("cannot reach etcd (check --etcd-servers and its certificates): %w", err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func save(ctx context.Context, config Config, record *corev1.ConfigMap) error {
	core := config.Host.CoreV1()
	if record.ResourceVersion != "" {
		_, err := core.ConfigMaps(config.Namespace).Update(ctx, record, metav1.UpdateOptions{})
		return err
	}
	_, err := core.ConfigMaps(config.Namespace).Create(ctx, record, metav1.CreateOptions{})
	if !apierrors.IsNotFound(err) {
		return err
	}
	// A server that runs outside the cluster, with no chart, has no namespace yet.
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: config.Namespace}}
	if _, err := core.Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
		return err
	}
	_, err = core.ConfigMaps(config.Namespace).Create(ctx, record, metav1.CreateOptions{})
	return err
}

func identityIn(response *clientv3.GetResponse) string {
	if len(response.Kvs) == 0 {
		return ""
	}
	return string(response.Kvs[0].Value)
}

func describe(identity string) string {
	if identity == "" {
		return "is empty"
	}
	return "is a different one (" + identity + ")"
}
