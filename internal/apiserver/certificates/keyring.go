// Package certificates keeps a CA and a serving certificate in a Secret that all replicas share,
// and renews both without a restart or a failed handshake.
package certificates

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	bundleKey = "ca.crt"
	signerKey = "ca.key"
	// backdate allows for a client whose clock is behind.
	backdate = 5 * time.Minute
)

// pair is a certificate with its private key.
type pair struct {
	certificate *x509.Certificate
	key         crypto.Signer
}

// keyring is the content of the Secret. Whatever is missing or damaged there is nil here.
type keyring struct {
	signer *pair
	// retired are earlier CAs, which stay trusted while a replica may still serve their certificates.
	retired []*x509.Certificate
	serving *pair
}

func decodeKeyring(data map[string][]byte) keyring {
	k := keyring{
		signer:  decodePair(data[bundleKey], data[signerKey]),
		serving: decodePair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey]),
	}
	if k.retired, _ = certutil.ParseCertsPEM(data[bundleKey]); k.signer != nil && len(k.retired) > 0 {
		k.retired = k.retired[1:]
	}
	return k
}

func decodePair(certificate, key []byte) *pair {
	parsed, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil
	}
	return &pair{certificate: parsed.Leaf, key: parsed.PrivateKey.(crypto.Signer)}
}

// encode needs a keyring that has been renewed.
func (k keyring) encode() (map[string][]byte, error) {
	data, errs := map[string][]byte{}, make([]error, 4)
	data[bundleKey], errs[0] = certutil.EncodeCertificates(k.trusted()...)
	data[signerKey], errs[1] = keyutil.MarshalPrivateKeyToPEM(k.signer.key)
	data[corev1.TLSCertKey], errs[2] = certutil.EncodeCertificates(k.serving.certificate)
	data[corev1.TLSPrivateKeyKey], errs[3] = keyutil.MarshalPrivateKeyToPEM(k.serving.key)
	return data, errors.Join(errs...)
}

// trusted returns the CAs that clients must trust, the signer first.
func (k keyring) trusted() []*x509.Certificate {
	if k.signer == nil {
		return k.retired
	}
	return slices.Concat([]*x509.Certificate{k.signer.certificate}, k.retired)
}

// hasOlderSignerThan is also true if only this keyring has a signer.
func (k keyring) hasOlderSignerThan(other keyring) bool {
	return k.signer != nil && (other.signer == nil || k.signer.issued().Before(other.signer.issued()))
}

// verifies reports whether a client that trusts the CAs accepts the serving certificate.
func (k keyring) verifies(cas []*x509.Certificate, host string, now time.Time) bool {
	if k.serving == nil {
		return false
	}
	roots := x509.NewCertPool()
	for _, ca := range cas {
		roots.AddCert(ca)
	}
	_, err := k.serving.certificate.Verify(x509.VerifyOptions{Roots: roots, DNSName: host, CurrentTime: now})
	return err == nil
}

func newCA(now time.Time, validity time.Duration) (*pair, error) {
	return issue(nil, now, validity, &x509.Certificate{
		Subject:               pkix.Name{CommonName: "scalebridge-ca@" + now.UTC().Format(time.RFC3339)},
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
		MaxPathLenZero:        true,
	})
}

func (p policy) newServing(ca *pair, now time.Time) (*pair, error) {
	usages := []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	if p.peers {
		usages = append(usages, x509.ExtKeyUsageClientAuth)
	}
	return issue(ca, now, p.validity, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "scalebridge"},
		DNSNames:    []string{p.host},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: usages,
	})
}

// issue signs a template for a new key, with that key itself if there is no issuer.
func issue(issuer *pair, now time.Time, validity time.Duration, template *x509.Certificate) (*pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if issuer == nil {
		issuer = &pair{certificate: template, key: key}
	}
	template.NotBefore, template.NotAfter = now.Add(-backdate), now.Add(validity)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.certificate, key.Public(), issuer.key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	return &pair{certificate: certificate, key: key}, err
}

func (p *pair) issued() time.Time { return p.certificate.NotBefore.Add(backdate) }

// dueForRenewal reports whether two thirds of the certificate's life are over.
func (p *pair) dueForRenewal(now time.Time) bool {
	return now.Sub(p.issued()) > p.certificate.NotAfter.Sub(p.issued())/3*2
}
