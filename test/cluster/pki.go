package cluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"os"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// An Authority signs certificates. Keys are ECDSA, which takes no time to make.
type Authority struct {
	// PEM is the authority's own certificate.
	PEM []byte

	cert *x509.Certificate
	key  *ecdsa.PrivateKey
	// addresses are in each certificate, beside loopback.
	addresses []net.IP
}

// A KeyPair is a certificate and its key, in PEM.
type KeyPair struct{ Cert, Key []byte }

// NewAuthority returns a new self-signed authority.
func NewAuthority(name string) (*Authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	cert, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: name, NotBefore: time.Now().Add(-time.Hour)}, key)
	if err != nil {
		return nil, err
	}
	pem, err := certutil.EncodeCertificates(cert)
	return &Authority{PEM: pem, cert: cert, key: key}, err
}

// Issue signs a certificate that identifies a client as name, in the groups,
// and a server as name or as loopback.
func (a *Authority) Issue(name string, groups ...string) (KeyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return KeyPair{}, err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:     pkix.Name{CommonName: name, Organization: groups},
		DNSNames:    []string{name, "localhost"},
		IPAddresses: append([]net.IP{net.ParseIP(loopback)}, a.addresses...),
		NotBefore:   a.cert.NotBefore,
		NotAfter:    a.cert.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}, a.cert, key.Public(), a.key)
	if err != nil {
		return KeyPair{}, err
	}
	certPEM, certErr := certutil.EncodeCertificates(&x509.Certificate{Raw: der})
	keyPEM, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
	return KeyPair{Cert: certPEM, Key: keyPEM}, errors.Join(certErr, keyErr)
}

// IssueFiles writes a certificate for name to base.crt, its key to base.key and
// the authority to base-ca.crt.
func (a *Authority) IssueFiles(base, name string) error {
	pair, err := a.Issue(name)
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(base+"-ca.crt", a.PEM, 0o600),
		os.WriteFile(base+".key", pair.Key, 0o600),
		os.WriteFile(base+".crt", pair.Cert, 0o600),
	)
}
