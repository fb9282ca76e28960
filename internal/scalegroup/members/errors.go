package members

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"scalebridge.dev/scalebridge/internal/kube/kinds"
	"scalebridge.dev/scalebridge/internal/scale/scaleclient"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// A group repeats the messages of up to 100 members in its status.
const longestMessage = 400

// explained is an error in this package's words that keeps its cause for errors.Is and errors.As.
type explained struct {
	message string
	cause   error
}

func (e explained) Error() string { return e.message }
func (e explained) Unwrap() error { return e.cause }

// explain rewords the error of a request. An API server's own answer is kept. A transport's error
// is only classified, since it holds the server's address and a port that changes with each try.
func explain(err error) error {
	if err == nil {
		return nil
	}
	var (
		status      apierrors.APIStatus
		certificate *tls.CertificateVerificationError
		name        *net.DNSError
		malformed   scaleclient.MalformedError
		message     string
	)
	switch {
	case apierrors.IsUnauthorized(err):
		message = "the API server does not accept the credentials"
	case errors.As(err, &status):
		message = err.Error()
		if apierrors.IsUnexpectedServerError(err) {
			message = fmt.Sprintf("the API server answered with HTTP status %d", status.Status().Code)
		}
	case errors.As(err, &malformed):
		message = malformed.Error()
	case errors.As(err, &certificate):
		message = "the API server's certificate cannot be verified; check certificate-authority-data and the server's name"
	case errors.As(err, &name):
		message = "the API server's name does not resolve"
	case errors.Is(err, context.DeadlineExceeded) || utilnet.IsTimeout(err):
		message = "the API server does not answer in time"
	case errors.Is(err, syscall.ECONNREFUSED):
		message = "the API server refuses connections"
	default:
		message = "the connection to the API server fails"
	}
	if len(message) > longestMessage {
		message = strings.ToValidUTF8(message[:longestMessage], "") + "..."
	}
	return explained{message, err}
}

// isGone reports whether a cluster has answered that a workload does not exist, or that what a
// ScaleTarget stands for does not. The 404 page of a proxy is no such answer.
func isGone(err error) bool {
	notFound := apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
	return notFound || errors.Is(err, kinds.ErrNotInstalled) || apierrors.HasStatusCause(err, scalebridgev1.CauseTargetGone)
}

func sameError(a, b error) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return a.Error() == b.Error()
}
