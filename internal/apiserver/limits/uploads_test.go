package limits

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"
)

var resolver = &request.RequestInfoFactory{APIPrefixes: sets.NewString("apis")}

func withBothLimits(next http.HandlerFunc, timeout time.Duration) http.Handler {
	return WithUploadLimits(filters.WithRequestInfo(WithBodyLimits(next, scheme.Codecs, nothingStored), resolver), resolver, timeout)
}

func post(handler http.Handler, address, path string, body io.Reader) int {
	r, w := httptest.NewRequest(http.MethodPost, path, body), httptest.NewRecorder()
	r.RemoteAddr = address + ":1"
	handler.ServeHTTP(w, r)
	return w.Code
}

func text(size int) io.Reader { return strings.NewReader(`"` + strings.Repeat("a", size-2) + `"`) }

func TestAnUploadThatStallsEndsAtItsDeadline(t *testing.T) {
	server := httptest.NewServer(withBothLimits(func(http.ResponseWriter, *http.Request) { t.Error("half a body was passed on") }, 50*time.Millisecond))
	defer server.Close()
	connection, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer connection.Close()
	fmt.Fprint(connection, "POST /webhooks/guard?timeout=1h HTTP/1.1\r\nHost: server\r\nContent-Length: 100\r\n\r\n{")
	response, err := http.ReadResponse(bufio.NewReader(connection), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusRequestTimeout || !response.Close {
		t.Errorf("the answer is %s, and ends the connection: %t", response.Status, response.Close)
	}
}

func TestUploadsThatStallHoldUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := withBothLimits(func(http.ResponseWriter, *http.Request) {}, time.Second)
		stall, end := io.Pipe()
		var requests sync.WaitGroup
		defer requests.Wait()
		defer end.Close()
		for range 2 * maxBufferedBytes >> 20 {
			requests.Go(func() { post(handler, "10.0.0.1", "/webhooks/guard", io.MultiReader(text(1<<20), stall)) })
			synctest.Wait()
		}
		for _, address := range []string{"10.0.0.1", "10.0.0.2"} {
			if code := post(handler, address, "/webhooks/guard", text(3<<20)); code != http.StatusOK {
				t.Errorf("a large request from %s got %d", address, code)
			}
		}
	})
}

func TestWholeRequestsThatHangHoldUpOnlyTheirOwnAddress(t *testing.T) {
	for name, hog := range map[string]struct {
		path string
		size int
		want int32
	}{
		"small ones": {"/webhooks/hang", 10, maxInFlightPerAddress},
		"large ones": {"/webhooks/hang", 2 * largeBytes, maxLargePerCaller},
		"the API's":  {"/apis/group/v1/namespaces/N/hang", 2 * largeBytes, maxLargeInFlight},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var hanging atomic.Int32
				answer := make(chan struct{})
				handler := withBothLimits(func(_ http.ResponseWriter, r *http.Request) {
					if strings.HasSuffix(r.URL.Path, "/hang") {
						hanging.Add(1)
						<-answer
					}
				}, time.Second)
				var requests sync.WaitGroup
				defer requests.Wait()
				defer close(answer)
				for i := range 2 * maxInFlight {
					requests.Go(func() { post(handler, "10.0.0.1", strings.Replace(hog.path, "N", fmt.Sprint(i), 1), text(hog.size)) })
				}
				synctest.Wait()
				if got := hanging.Load(); got != hog.want {
					t.Errorf("%d requests are under way, want %d", got, hog.want)
				}
				// An address can share the hash of the first, but not three in a row.
				for _, address := range []string{"10.0.0.2", "10.0.0.3", "10.0.0.4"} {
					if post(handler, address, "/webhooks/guard", text(1<<20)) == http.StatusOK && hanging.Load() == hog.want {
						return
					}
				}
				t.Error("no other address was served")
			})
		})
	}
}

func TestABodyThatIsCutShortOrTooLongIsNotPassedOn(t *testing.T) {
	handler := withBothLimits(func(http.ResponseWriter, *http.Request) { t.Error("it was passed on") }, time.Minute)
	for want, body := range map[int]io.Reader{
		http.StatusBadRequest:            io.MultiReader(text(10), iotest.ErrReader(io.ErrUnexpectedEOF)),
		http.StatusRequestEntityTooLarge: text(maxBodyBytes + 1),
	} {
		if code := post(handler, "10.0.0.1", "/webhooks/guard", body); code != want {
			t.Errorf("got %d, want %d", code, want)
		}
	}
}

func TestTheBufferKeepsItsSizeAndTheSmallCallersBody(t *testing.T) {
	const size = 20 * chunkBytes
	random, buffer := rand.New(rand.NewPCG(1, 2)), newUploadBuffer(size)
	receive := func(address string, length int) *upload {
		u := buffer.begin(address, func() {}, func() { t.Error("a connection was disturbed after its body had arrived") })
		if err := u.receive(text(length)); err != nil {
			t.Fatal(err)
		}
		return u
	}
	modest := receive("modest", chunkBytes+1)
	var all []*upload
	for range 300 {
		all = append(all, receive(fmt.Sprint("greedy", random.IntN(2)), 2+random.IntN(4*chunkBytes)))
		held := 0
		for _, u := range append(all, modest) {
			held += len(u.chunks) * chunkBytes
		}
		if held > size {
			t.Fatalf("%d bytes are held in a buffer of %d", held, size)
		}
	}
	if body, err := io.ReadAll(modest); err != nil || len(body) != chunkBytes+1 {
		t.Errorf("read %d bytes of the oldest body, and %v", len(body), err)
	}
	if _, err := io.ReadAll(all[0]); !errors.Is(err, errTooManyUploads) {
		t.Errorf("reading an evicted body: %v", err)
	}
	for _, u := range all {
		u.Close()
	}
	if buffer.free != size || len(buffer.callers) > 0 {
		t.Errorf("at the end %d bytes are free, and %d callers known", buffer.free, len(buffer.callers))
	}
}
