package certificates

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
)

// Config says which certificate to keep, and where.
type Config struct {
	Secrets    corev1client.SecretInterface
	SecretName string
	// Host is the DNS name under which clients know the server.
	Host     string
	Validity time.Duration
	// Peers makes it a certificate with which the replicas also connect to each other. Their etcds
	// cannot learn of another CA while they run, so that one is kept for as long as any of them has it.
	Peers bool
	// Publish, if set, makes the server's clients trust a PEM bundle of CAs. It is called again and again.
	Publish func(ctx context.Context, bundle []byte) error
}

// Keeper provides the serving certificate. Every replica runs one; the Secret's resourceVersion
// decides whose renewal counts.
type Keeper struct {
	config Config
	policy policy

	// published is the bundle that clients were last given, at the time trustedSince.
	published    []byte
	trustedSince time.Time

	mu        sync.Mutex
	data      map[string][]byte
	listeners []dynamiccertificates.Listener
}

var _ dynamiccertificates.CertKeyContentProvider = &Keeper{}

// NewKeeper returns a Keeper that has a certificate, from the Secret or newly made.
func NewKeeper(ctx context.Context, config Config) (*Keeper, error) {
	k := &Keeper{config: config, policy: policy{host: config.Host, validity: config.Validity, peers: config.Peers}}
	// If the host only refuses a renewal, the stored certificate serves meanwhile.
	if err := k.refresh(ctx); err != nil && k.data == nil {
		return nil, err
	}
	// Clients should trust the server from its first handshake. Run tries again, and logs a failure.
	_ = k.publish(ctx)
	return k, nil
}

// Run renews and publishes until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		attempt, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		err := k.refresh(attempt)
		if err == nil {
			err = k.publish(attempt)
		}
		if err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Could not look after a certificate", "secret", k.config.SecretName)
		}
	}, k.policy.propagationDelay()/6)
}

func (k *Keeper) refresh(ctx context.Context) error {
	raced := func(err error) bool { return apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) }
	if err := retry.OnError(retry.DefaultBackoff, raced, func() error { return k.renewSecret(ctx) }); err != nil {
		return fmt.Errorf("keeping the certificates in the Secret %s: %w", k.config.SecretName, err)
	}
	return nil
}

func (k *Keeper) renewSecret(ctx context.Context) error {
	secret, err := k.config.Secrets.Get(ctx, k.config.SecretName, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	if missing {
		// Deleting the Secret asks for a new CA. What is being served carries on until that is trusted.
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: k.config.SecretName}, Type: corev1.SecretTypeTLS, Data: maps.Clone(k.data)}
		delete(secret.Data, signerKey)
	} else if err != nil {
		return err
	}

	content := secret.Data
	if k.config.Peers && decodeKeyring(k.data).hasOlderSignerThan(decodeKeyring(content)) {
		// The Secret was deleted, and perhaps made anew by a replica that has just started.
		content = k.data
	}
	if stored := decodeKeyring(secret.Data); k.data == nil && stored.verifies(stored.trusted(), k.config.Host, time.Now()) {
		k.serve(secret.Data)
	}

	var trustedSince time.Time
	if bytes.Equal(secret.Data[bundleKey], k.published) {
		trustedSince = k.trustedSince
	}
	renewed, err := k.policy.renew(decodeKeyring(content), trustedSince, time.Now())
	if err != nil {
		return err
	}
	data, err := renewed.encode()
	if err != nil {
		return err
	}
	if !maps.EqualFunc(data, secret.Data, bytes.Equal) {
		if secret.Data = data; missing {
			_, err = k.config.Secrets.Create(ctx, secret, metav1.CreateOptions{})
		} else {
			_, err = k.config.Secrets.Update(ctx, secret, metav1.UpdateOptions{})
		}
		if err != nil {
			return err
		}
		klog.FromContext(ctx).Info("Renewed the certificates", "secret", secret.Name, "expires", renewed.serving.certificate.NotAfter)
	}
	k.serve(data)
	return nil
}

func (k *Keeper) serve(data map[string][]byte) {
	k.mu.Lock()
	changed := !bytes.Equal(k.data[corev1.TLSCertKey], data[corev1.TLSCertKey])
	listeners := k.listeners
	k.data = data
	k.mu.Unlock()
	if changed {
		for _, listener := range listeners {
			listener.Enqueue()
		}
	}
}

func (k *Keeper) publish(ctx context.Context) error {
	if k.config.Publish == nil {
		return nil
	}
	bundle := k.data[bundleKey]
	if err := k.config.Publish(ctx, bundle); err != nil {
		return err
	}
	if !bytes.Equal(bundle, k.published) {
		k.published, k.trustedSince = bundle, time.Now()
	}
	return nil
}

// Name identifies the certificate in logs.
func (k *Keeper) Name() string { return "secret/" + k.config.SecretName }

// CurrentCertKeyContent returns the serving certificate and its key, as PEM.
func (k *Keeper) CurrentCertKeyContent() (certificate, key []byte) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.data[corev1.TLSCertKey], k.data[corev1.TLSPrivateKeyKey]
}

// CurrentCABundleContent returns the CAs that are trusted, as PEM.
func (k *Keeper) CurrentCABundleContent() []byte {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.data[bundleKey]
}

// AddListener asks to be told of each new serving certificate.
func (k *Keeper) AddListener(listener dynamiccertificates.Listener) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.listeners = append(k.listeners, listener)
}
