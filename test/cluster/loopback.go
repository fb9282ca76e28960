package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const loopback = "127.0.0.1"

// patience bounds a wait whose context has no deadline. It is generous because
// tests share small machines.
const patience = 3 * time.Minute

// Poll calls check until it returns nil. When the context ends first, or after
// three minutes if it has no deadline, Poll returns what check last said.
func Poll(ctx context.Context, check func(context.Context) error) error {
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	var last error
	for pause := 25 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		err := check(ctx)
		if err == nil {
			return nil
		}
		// A check cut short by the deadline says less than the one before it.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w (gave up: %w)", last, ctx.Err())
		case <-time.After(pause):
		}
	}
}

var takenPorts sync.Map

// FreePort returns a loopback port that nothing listens on. It lies below the
// kernel's ephemeral range, so that no outgoing connection can take it while its
// owner restarts.
func FreePort() (int, error) {
	for range 1000 {
		port := 12000 + rand.IntN(20000)
		if _, taken := takenPorts.LoadOrStore(port, true); taken {
			continue
		}
		if listener, err := listen(port); err == nil {
			return port, listener.Close()
		}
	}
	return 0, errors.New("found no free port on " + loopback)
}

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

func listen(port int) (*net.TCPListener, error) {
	return net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback), Port: port})
}

func portOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }

// prober checks health as a kubelet does, without verifying the certificate.
var prober = &http.Client{
	Timeout:   5 * time.Second,
	Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
}

func probe(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := prober.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return err
}
