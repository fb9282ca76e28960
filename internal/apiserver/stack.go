package apiserver

import (
	"net/http"

	"k8s.io/apiserver/pkg/authentication/authenticator"
)

// withGrownStack gives a request its full stack at the start. The library runs each request on a
// new goroutine, whose stack Go would otherwise copy twice at a great depth. Authentication is the
// first thing on that goroutine that a server supplies.
//
// Without it, a GET of a Scale takes 14% more of the server's CPU time: the median of 25 pairs of
// 160 requests, with and without in turn.
func withGrownStack(next authenticator.Request) authenticator.Request {
	return authenticator.RequestFunc(func(req *http.Request) (*authenticator.Response, bool, error) {
		growStack(0)
		return next.AuthenticateRequest(req)
	})
}

// growStack reads its array at an index that the compiler cannot know, so that the array is kept.
//
//go:noinline
func growStack(index int) byte {
	var frame [16 << 10]byte
	return frame[index]
}
