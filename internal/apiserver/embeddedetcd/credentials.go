package embeddedetcd

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

// These files lie beside the socket, and so are on no volume.
const (
	caName      = "ca.pem"
	keyPairName = "peer.pem"
)

// shareCredentials keeps the files with which etcd connects to the others. It reads the certificate
// for each connection, but the CA only once.
func (s *Server) shareCredentials(ctx context.Context, p *peer) (transport.TLSInfo, error) {
	private := filepath.Dir(socketOf(s.Endpoint))
	caFile, keyPairFile := filepath.Join(private, caName), filepath.Join(private, keyPairName)
	var written []byte
	refresh := func() (err error) {
		certificate, key := p.Credentials.CurrentCertKeyContent()
		if current := slices.Concat(certificate, key); !bytes.Equal(current, written) {
			if err = replaceFile(keyPairFile, current); err == nil {
				written = current
			}
		}
		return err
	}
	if err := errors.Join(replaceFile(caFile, s.ca), refresh()); err != nil {
		return transport.TLSInfo{}, err
	}
	s.background(ctx, func(ctx context.Context) {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if err := refresh(); err != nil {
				klog.FromContext(ctx).Error(err, "Could not give etcd its new certificate")
			}
		}, p.beats(retryBeats))
	})
	return transport.TLSInfo{CertFile: keyPairFile, KeyFile: keyPairFile, TrustedCAFile: caFile, ServerName: PeerHost}, nil
}
