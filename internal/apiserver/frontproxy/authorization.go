package frontproxy

import (
	"context"

	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// Authorizer lets one cached review answer for all the Scales that a user polls. The library
// caches a review per name for 10 s and an HPA polls every 15 s, so each poll would cost one.
//
// The host has already authorized a proxied request by name, and would have stopped it if the
// right had been revoked or the name were an exception. So for that request alone it is enough
// that the user holds the verb on the whole resource; if not, next is asked as usual.
func Authorizer(next authorizer.Authorizer) authorizer.Authorizer {
	return &broadAuthorizer{next}
}

type broadAuthorizer struct {
	authorizer.Authorizer
}

func (b *broadAuthorizer) Authorize(ctx context.Context, attributes authorizer.Attributes) (authorizer.Decision, string, error) {
	if isProxiedScaleRequest(ctx, attributes) {
		for _, namespace := range [...]string{"", attributes.GetNamespace()} {
			if decision, reason, err := b.Authorizer.Authorize(ctx, anyName{attributes, namespace}); decision == authorizer.DecisionAllow {
				return decision, reason, err
			}
		}
	}
	return b.Authorizer.Authorize(ctx, attributes)
}

// isProxiedScaleRequest is false for the other questions that are asked during a request, such as
// an admission policy's, since the host has not answered those.
func isProxiedScaleRequest(ctx context.Context, attributes authorizer.Attributes) bool {
	if !proxied(ctx) || attributes.GetSubresource() != "scale" {
		return false
	}
	info, hasInfo := request.RequestInfoFrom(ctx)
	user, hasUser := request.UserFrom(ctx)
	return hasInfo && hasUser && user == attributes.GetUser() && info.Path == attributes.GetPath() && info.Verb == attributes.GetVerb()
}

type anyName struct {
	authorizer.Attributes
	namespace string
}

func (a anyName) GetName() string      { return "" }
func (a anyName) GetNamespace() string { return a.namespace }
