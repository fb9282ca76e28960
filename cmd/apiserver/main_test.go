package main

import (
	"crypto/x509"
	"slices"
	"testing"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// A webhook with a URL and no caBundle is verified against the default roots, and the image has no file of them.
func TestPublicAuthoritiesAreTrustedWithNoFileOfRoots(t *testing.T) {
	t.Setenv("SSL_CERT_FILE", "/nonexistent")
	t.Setenv("SSL_CERT_DIR", "/nonexistent")
	var trusted []string
	for root := range bundle.Roots() {
		certificate, err := x509.ParseCertificate(root.Certificate)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := certificate.Verify(x509.VerifyOptions{CurrentTime: certificate.NotBefore}); err == nil {
			trusted = append(trusted, certificate.Subject.CommonName)
		}
	}
	for _, name := range []string{"ISRG Root X1", "GTS Root R1", "Amazon Root CA 1", "DigiCert Global Root G2"} {
		if !slices.Contains(trusted, name) {
			t.Errorf("%s is not among the %d trusted authorities", name, len(trusted))
		}
	}
}
