// Package memo keeps I/O out of the retries of a storage update.
//
// The registry runs a kind's hooks and validation again whenever the object has changed meanwhile.
// If each run asked another server, a write would never get past a status that changes more often
// than that server answers. So a request asks each question once.
package memo

import (
	"context"
	"net/http"
	"sync"
)

type contextKey struct{}

// WithAnswers gives each request that can write a place for its answers.
func WithAnswers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			r = r.WithContext(context.WithValue(r.Context(), contextKey{}, &sync.Map{}))
		}
		next.ServeHTTP(w, r)
	})
}

// key keeps apart equal questions that have different types of answer.
type key[Question comparable, Answer any] struct{ question Question }

// Do calls ask once for each question of the request in ctx, and repeats its answer or its error
// afterwards. Outside a request it always calls ask.
func Do[Question comparable, Answer any](ctx context.Context, question Question, ask func() (Answer, error)) (Answer, error) {
	answers, ok := ctx.Value(contextKey{}).(*sync.Map)
	if !ok {
		return ask()
	}
	once, _ := answers.LoadOrStore(key[Question, Answer]{question}, sync.OnceValues(ask))
	return once.(func() (Answer, error))()
}
