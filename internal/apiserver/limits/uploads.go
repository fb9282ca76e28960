package limits

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"k8s.io/apiserver/pkg/endpoints/request"
)

const (
	// maxBufferedBytes is the memory of all bodies that are arriving, or waiting for a permit.
	maxBufferedBytes = 64 << 20
	// chunkBytes is how much of it an upload takes at a time, so that a length which is only announced costs little.
	chunkBytes = 32 << 10
	// So many whole requests are passed on at once. The library takes all callers without credentials
	// for one user, who has some 50 seats, so one address gets only some of them.
	maxInFlight, maxInFlightPerAddress = 128, 16
)

var (
	errTooManyUploads = errors.New("too many bodies are under way")
	errTooLarge       = fmt.Errorf("the limit is %d bytes", maxBodyBytes)
)

// WithUploadLimits is for the paths that need no credentials, such as the webhooks'. It gives a
// request with a body until timeout, and calls next only once the whole body is in memory. So an
// upload that stalls holds no seat and no permit, and costs no more than it has sent.
func WithUploadLimits(next http.Handler, resolver request.RequestInfoResolver, timeout time.Duration) http.Handler {
	buffer, limiter := newUploadBuffer(maxBufferedBytes), newInFlightLimiter(maxInFlight, maxInFlightPerAddress)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength == 0 {
			next.ServeHTTP(w, r)
			return
		}
		// The body of a request for a resource is read only once its sender is authorized.
		if info, err := resolver.NewRequestInfo(r); err != nil || info.IsResourceRequest {
			next.ServeHTTP(w, r)
			return
		}
		deadline := time.Now().Add(timeout)
		ctx, cancel := context.WithDeadline(r.Context(), deadline)
		defer cancel()
		// A deadline fails only on a connection that is closed, as does the next read or write.
		connection := http.NewResponseController(w)
		_ = connection.SetReadDeadline(deadline)
		body := buffer.begin(addressOf(r), cancel, func() { _ = connection.SetReadDeadline(time.Now()) })
		defer body.Close()
		permit := limiter.permitFor(addressOf(r))
		defer permit.release()
		err := body.receive(r.Body)
		if err == nil && permit.acquire(ctx) != nil {
			err = errTooManyUploads
		}
		if err != nil {
			w.Header().Set("Connection", "close")
			http.Error(w, "reading the body: "+err.Error(), statusOf(err))
			return
		}
		_ = connection.SetWriteDeadline(deadline)
		r = r.WithContext(ctx)
		r.Body = body
		next.ServeHTTP(w, r)
	})
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, errTooManyUploads):
		return http.StatusTooManyRequests
	case errors.Is(err, errTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, os.ErrDeadlineExceeded):
		return http.StatusRequestTimeout
	}
	return http.StatusBadRequest
}

// addressOf is all that tells callers without credentials apart.
func addressOf(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr) // What has no port shares the empty address.
	return host
}

// uploadBuffer never makes an upload wait, or whoever filled it first would keep it. When it is
// full, it evicts the oldest upload of the caller who holds most. kube-apiserver's take
// milliseconds, so they are the youngest even where everyone has one address.
type uploadBuffer struct {
	mu      sync.Mutex
	free    int
	callers map[string]*uploader
}

type uploader struct {
	address string
	held    int
	// uploads has the oldest first.
	uploads list.List
}

// upload is one body. The buffer's lock guards its fields.
type upload struct {
	buffer *uploadBuffer
	caller *uploader
	// place is nil once the upload has ended, and err says why.
	place  *list.Element
	err    error
	cancel func()
	// stopReading is nil once the body has arrived, since it would spoil the connection for the next request.
	stopReading func()
	held        int
	chunks      net.Buffers
}

func newUploadBuffer(size int) *uploadBuffer {
	return &uploadBuffer{free: size, callers: map[string]*uploader{}}
}

// begin returns an upload that must be closed. If it is evicted before that, the functions are called.
func (b *uploadBuffer) begin(address string, cancel, stopReading func()) *upload {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.callers[address] == nil {
		b.callers[address] = &uploader{address: address}
	}
	u := &upload{buffer: b, caller: b.callers[address], cancel: cancel, stopReading: stopReading}
	u.place = u.caller.uploads.PushBack(u)
	return u
}

func (b *uploadBuffer) evict() {
	var largest *uploader
	for _, caller := range b.callers {
		if largest == nil || caller.held > largest.held {
			largest = caller
		}
	}
	oldest := largest.uploads.Front().Value.(*upload)
	oldest.end(errTooManyUploads)
	oldest.cancel()
	if oldest.stopReading != nil {
		oldest.stopReading()
	}
}

func (u *upload) end(err error) {
	if u.place == nil {
		return
	}
	if u.caller.uploads.Remove(u.place); u.caller.uploads.Len() == 0 {
		delete(u.buffer.callers, u.caller.address)
	}
	u.buffer.free += u.held
	u.caller.held -= u.held
	u.place, u.err, u.chunks = nil, err, nil
}

func (u *upload) receive(body io.Reader) error {
	for size := 0; ; {
		if err := u.reserve(); err != nil {
			return err
		}
		chunk, err := io.ReadAll(io.LimitReader(body, chunkBytes))
		if size += len(chunk); size > maxBodyBytes {
			return errTooLarge
		}
		last := err == nil && len(chunk) < chunkBytes
		if evicted := u.add(chunk, last); evicted != nil || last {
			return evicted
		}
		if err != nil {
			return err
		}
	}
}

func (u *upload) reserve() error {
	u.buffer.mu.Lock()
	defer u.buffer.mu.Unlock()
	for u.err == nil && u.buffer.free < chunkBytes {
		u.buffer.evict()
	}
	if u.err == nil {
		u.buffer.free -= chunkBytes
		u.caller.held += chunkBytes
		u.held += chunkBytes
	}
	return u.err
}

func (u *upload) add(chunk []byte, last bool) error {
	u.buffer.mu.Lock()
	defer u.buffer.mu.Unlock()
	if u.err == nil {
		u.chunks = append(u.chunks, chunk)
	}
	if last {
		u.stopReading = nil
	}
	return u.err
}

// Read ends the upload with its last byte. From there on its memory is the reader's to bound.
func (u *upload) Read(p []byte) (int, error) {
	u.buffer.mu.Lock()
	defer u.buffer.mu.Unlock()
	if u.err != nil {
		return 0, u.err
	}
	n, err := u.chunks.Read(p)
	if err != nil {
		u.end(err)
	}
	return n, err
}

func (u *upload) Close() error {
	u.buffer.mu.Lock()
	defer u.buffer.mu.Unlock()
	u.end(http.ErrBodyReadAfterClose)
	return nil
}
