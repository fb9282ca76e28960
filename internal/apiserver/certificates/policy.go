package certificates

import (
	"crypto/x509"
	"time"
)

// policy decides when certificates are replaced.
type policy struct {
	host string
	// validity is the life of a serving certificate.
	validity time.Duration
	// peers is Config.Peers.
	peers bool
}

func (p policy) caValidity() time.Duration {
	if p.peers {
		return 100 * 365 * 24 * time.Hour
	}
	return 10 * p.validity
}

// propagationDelay is the time that every replica and every kube-apiserver gets to notice a change.
func (p policy) propagationDelay() time.Duration { return min(p.validity/8, time.Minute) }

// renew takes the steps that are due. A CA is replaced in three, so that clients always trust what
// any replica serves: trust the new CA, then serve its certificate, then distrust the old CA.
// trustedSince is when clients were given the keyring's CAs, or zero if they have not been.
func (p policy) renew(k keyring, trustedSince, now time.Time) (_ keyring, err error) {
	if k.signer == nil || k.signer.dueForRenewal(now) {
		k.retired, trustedSince = k.trusted(), time.Time{}
		if k.signer, err = newCA(now, p.caValidity()); err != nil {
			return k, err
		}
	}

	var reissue bool
	switch {
	case !k.verifies(k.trusted(), p.host, now):
		reissue = true
	case !k.verifies([]*x509.Certificate{k.signer.certificate}, p.host, now):
		reissue = !trustedSince.IsZero() && now.Sub(trustedSince) > p.propagationDelay()
	default:
		reissue = k.serving.dueForRenewal(now)
		if now.Sub(k.serving.issued()) > p.propagationDelay() {
			k.retired = nil
		}
	}
	if reissue {
		k.serving, err = p.newServing(k.signer, now)
	}
	return k, err
}
