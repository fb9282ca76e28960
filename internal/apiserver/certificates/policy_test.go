package certificates

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const host = "scalebridge.test.svc"

// step renews the content of a Secret.
func step(t *testing.T, p policy, data map[string][]byte, trustedSince, now time.Time) map[string][]byte {
	t.Helper()
	renewed, err := p.renew(decodeKeyring(data), trustedSince, now)
	if err != nil {
		t.Fatal(err)
	}
	if data, err = renewed.encode(); err != nil {
		t.Fatal(err)
	}
	return data
}

// One replica renews, while another, and the clients, each lag by up to half the settling time.
func TestClientsTrustEveryReplicaThroughSeveralCAs(t *testing.T) {
	p := policy{host: host, validity: 2 * time.Minute}
	random := rand.New(rand.NewPCG(1, 1))
	tick := p.propagationDelay() / 6
	now := time.Unix(1_800_000_000, 0)
	secret, trustedSince := step(t, p, nil, time.Time{}, now), now
	past := []keyring{decodeKeyring(secret)}
	signers := map[string]bool{}

	for end := now.Add(25 * p.validity); now.Before(end); now = now.Add(tick) {
		next := step(t, p, secret, trustedSince, now)
		if !bytes.Equal(next[bundleKey], secret[bundleKey]) {
			trustedSince = now
		}
		secret, past = next, append(past, decodeKeyring(next))
		signers[string(secret[signerKey])] = true

		lagging := func() keyring { return past[max(0, len(past)-1-random.IntN(4))] }
		if replica, client := lagging(), lagging(); !replica.verifies(client.trusted(), host, now) {
			t.Fatalf("at %s a client does not trust a replica", now)
		}
		if cas := len(decodeKeyring(secret).trusted()); cas > 2 {
			t.Fatalf("the bundle has grown to %d CAs", cas)
		}
	}
	if len(signers) < 4 {
		t.Errorf("there were only %d CAs", len(signers))
	}
}

func TestANewCASignsNothingUntilItIsPublished(t *testing.T) {
	p := policy{host: host, validity: 24 * time.Hour}
	now := time.Unix(1_800_000_000, 0)
	first := step(t, p, nil, time.Time{}, now)
	secret := maps.Clone(first)
	delete(secret, signerKey)
	secret = step(t, p, step(t, p, secret, now, now.Add(time.Hour)), time.Time{}, now.Add(2*time.Hour))
	if !bytes.Equal(secret[corev1.TLSCertKey], first[corev1.TLSCertKey]) || len(decodeKeyring(secret).trusted()) != 2 {
		t.Error("want the first certificate, and both CAs")
	}
}

func TestADamagedOrExpiredSecretIsMendedAndThenLeftAlone(t *testing.T) {
	p := policy{host: host, validity: time.Hour}
	now := time.Unix(1_800_000_000, 0)
	secrets := map[string]map[string][]byte{
		"expired":      step(t, p, nil, now, now.Add(-20*p.validity)),
		"another name": step(t, policy{host: "other", validity: p.validity}, nil, now, now),
	}
	for _, key := range []string{bundleKey, signerKey, corev1.TLSCertKey, corev1.TLSPrivateKeyKey} {
		secrets[key] = step(t, p, nil, now, now)
		secrets[key][key] = []byte("damaged")
	}
	for name, secret := range secrets {
		mended := step(t, p, secret, now, now)
		if k := decodeKeyring(mended); !k.verifies(k.trusted(), host, now) {
			t.Errorf("%s: the certificate does not verify", name)
		}
		if !maps.EqualFunc(mended, step(t, p, mended, now, now), bytes.Equal) {
			t.Errorf("%s: a second look changes the Secret again", name)
		}
	}
}
