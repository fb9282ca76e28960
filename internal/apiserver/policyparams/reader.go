// Package policyparams gives the library's admission policies their parameters.
//
// Left alone, the library watches every kind that any policy names, in all namespaces, as only
// kube-apiserver has the rights and the memory to do. Here a parameter is read when a request
// matches its binding, and one that cannot be read fails only the requests in its policy's scope.
package policyparams

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/pager"
)

const (
	readTimeout = 3 * time.Second
	// maxAge is how long an answer is reused. The library notices a changed policy as quickly.
	maxAge = time.Second
	// A tenant can fill its namespace with objects that a binding's selector matches.
	maxSelectedBytes = 8 << 20
	pageSize         = 16
)

// reader reads parameters from the host.
type reader struct {
	discovery discovery.ServerResourcesInterfaceWithContext
	client    dynamic.Interface

	answers *cache.Expiring
	asking  singleflight.Group
}

// query selects parameters by name, or else by labels.
type query struct {
	kind                      schema.GroupVersionKind
	namespace, name, selector string
}

type answer[T any] struct {
	value T
	err   error
}

// remember shares one call of ask among the requests that come during it and shortly after.
func remember[T any](r *reader, key string, ask func(context.Context) (T, error)) (T, error) {
	known, ok := r.answers.Get(key)
	if !ok {
		known, _, _ = r.asking.Do(key, func() (any, error) {
			ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
			defer cancel()
			start := time.Now()
			value, err := ask(ctx)
			// A slow answer is kept longer, so that a kind whose server hangs delays few requests.
			r.answers.Set(key, answer[T]{value, err}, max(maxAge, 3*time.Since(start)))
			return answer[T]{value, err}, nil
		})
	}
	return known.(answer[T]).value, known.(answer[T]).err
}

// resource asks about one group only, which no other group's broken server can delay.
func (r *reader) resource(kind schema.GroupVersionKind) (metav1.APIResource, error) {
	served, err := remember(r, kind.GroupVersion().String(), func(ctx context.Context) (*metav1.APIResourceList, error) {
		return r.discovery.ServerResourcesForGroupVersionWithContext(ctx, kind.GroupVersion().String())
	})
	if err == nil {
		for _, resource := range served.APIResources {
			if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
				return resource, nil
			}
		}
	}
	if err == nil || apierrors.IsNotFound(err) {
		err = errors.New("the cluster does not serve that kind")
	}
	return metav1.APIResource{}, err
}

// read returns the parameters, which are shared. None is not an error.
func (r *reader) read(q query) ([]runtime.Object, error) {
	served, err := r.resource(q.kind)
	if err != nil {
		return nil, err
	}
	if served.Namespaced && q.namespace == "" {
		// The library asked for the scope a moment earlier, and took no namespace. Other tenants' objects are no answer.
		return nil, errors.New("it has only just learnt of that kind; try again")
	}
	resource := q.kind.GroupVersion().WithResource(served.Name)
	params, err := remember(r, fmt.Sprintf("%#v", q), func(ctx context.Context) ([]runtime.Object, error) {
		client := r.client.Resource(resource).Namespace(q.namespace)
		if q.name == "" {
			return list(ctx, client, q.selector)
		}
		param, err := client.Get(ctx, q.name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		return []runtime.Object{param}, err
	})
	if apierrors.IsForbidden(err) {
		err = missingRight(resource.GroupResource())
	}
	return params, err
}

func list(ctx context.Context, client dynamic.ResourceInterface, selector string) (params []runtime.Object, err error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, options)
	})
	pages.PageSize, pages.PageBufferSize = pageSize, 0
	size := 0
	err = pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: selector}, func(param runtime.Object) error {
		encoded, err := param.(*unstructured.Unstructured).MarshalJSON()
		if size += len(encoded); size > maxSelectedBytes {
			return fmt.Errorf("the binding selects more than %d MiB of them; narrow its paramRef.selector", maxSelectedBytes>>20)
		}
		params = append(params, param)
		return err
	})
	if err != nil {
		return nil, err
	}
	return params, nil
}

func missingRight(resource schema.GroupResource) error {
	if resource == (schema.GroupResource{Resource: "secrets"}) {
		return errors.New("it may not read secrets, and its chart never grants that; exclude its API groups from the policy, or use another kind of parameter")
	}
	return fmt.Errorf("it may not read %[1]s; add `%[1]s: Read` to the chart's value policyParameters, "+
		"or to the ClusterRole scalebridge:policy-parameters the rule {apiGroups: [%[2]q], resources: [%[3]q], verbs: [get, list]}",
		resource, resource.Group, resource.Resource)
}
