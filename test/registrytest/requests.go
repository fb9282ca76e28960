package registrytest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/warning"

	"scalebridge.dev/scalebridge/internal/scaletarget/targetstatus"
	"scalebridge.dev/scalebridge/pkg/apis/autoscaling"
)

// Every object is in Namespace, and is called Name.
const (
	Namespace = "shop"
	Name      = "web"
)

// The users. The host allows Stranger nothing, and the others everything.
const (
	Author     = "author"
	Stranger   = "stranger"
	Autoscaler = "autoscaler"
	Controller = user.APIServerUser
)

// As returns the context of a user's request.
func As(t *testing.T, name string) context.Context {
	t.Helper()
	return request.WithUser(request.WithNamespace(t.Context(), Namespace), &user.DefaultInfo{Name: name})
}

// Warnings collects the warnings of requests that are made one at a time.
type Warnings []string

// AddWarning drops an empty or repeated warning, as the real recorder does.
func (w *Warnings) AddWarning(_, text string) {
	if text != "" && !slices.Contains(*w, text) {
		*w = append(*w, text)
	}
}

// Of returns a context whose warnings w collects.
func (w *Warnings) Of(ctx context.Context) context.Context {
	return warning.WithWarningRecorder(ctx, w)
}

// Store is what a kind's main resource serves.
type Store interface {
	rest.StandardStorage
	rest.Storage
}

// Resource is a store and its subresources.
type Resource struct {
	Store         Store
	Status, Scale rest.Patcher
	// Backlog is set for ScaleTargets.
	Backlog *targetstatus.Backlog
}

// Create stores an object.
func (r Resource) Create(ctx context.Context, obj runtime.Object) error {
	_, err := r.Store.Create(ctx, obj, rest.ValidateAllObjectFunc, &metav1.CreateOptions{})
	return err
}

// Row returns the object's cells in a wide table, by column.
func (r Resource) Row(t *testing.T) map[string]any {
	t.Helper()
	table, err := r.Store.ConvertToTable(t.Context(), Get[runtime.Object](t, r.Store), nil)
	Must(t, err)
	if columns, cells := len(table.ColumnDefinitions), len(table.Rows[0].Cells); columns != cells {
		t.Fatalf("the table has %d columns, and its row %d cells", columns, cells)
	}
	row := map[string]any{}
	for i, column := range table.ColumnDefinitions {
		row[column.Name] = table.Rows[0].Cells[i]
	}
	return row
}

// Get reads the object.
func Get[T runtime.Object](t *testing.T, from rest.Getter) T {
	t.Helper()
	obj, err := from.Get(As(t, Author), Name, &metav1.GetOptions{})
	Must(t, err)
	return obj.(T)
}

// Patch changes the latest version of the object.
func Patch[T runtime.Object](ctx context.Context, in rest.Updater, change func(T)) error {
	_, _, err := in.Update(ctx, Name, rest.DefaultUpdatedObjectInfo(nil, func(_ context.Context, _, old runtime.Object) (runtime.Object, error) {
		obj := old.DeepCopyObject().(T)
		change(obj)
		return obj, nil
	}), rest.ValidateAllObjectFunc, rest.ValidateAllObjectUpdateFunc, false, &metav1.UpdateOptions{})
	return err
}

// PutScale writes a count. With an empty version it does so unconditionally.
func PutScale(ctx context.Context, in rest.Updater, replicas int32, version string, dryRun ...string) error {
	scale := &autoscaling.Scale{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: Name, ResourceVersion: version}, Replicas: replicas}
	_, _, err := in.Update(ctx, Name, rest.DefaultUpdatedObjectInfo(scale), nil, rest.ValidateAllObjectUpdateFunc, false, &metav1.UpdateOptions{DryRun: dryRun})
	return err
}

// Increment has writers race to add one each, as an HPA would: read, write, and start again after a conflict.
func Increment(t *testing.T, scale rest.Patcher, writers int) {
	t.Helper()
	var all sync.WaitGroup
	for i := range writers {
		all.Go(func() {
			ctx := As(t, fmt.Sprint("writer-", i))
			// Each conflict is another writer's success.
			for range writers {
				obj, err := scale.Get(ctx, Name, &metav1.GetOptions{})
				if err == nil {
					read := obj.(*autoscaling.Scale)
					err = PutScale(ctx, scale, read.Replicas+1, read.ResourceVersion)
				}
				if err == nil {
					return
				}
				if !apierrors.IsConflict(err) {
					t.Errorf("writer %d: %v", i, err)
					return
				}
			}
			t.Errorf("writer %d met more conflicts than there were changes of the count", i)
		})
	}
	all.Wait()
}

// Must ends the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Refused checks that err has an HTTP code, and mentions text.
func Refused(t *testing.T, err error, code int32, text string) {
	t.Helper()
	var status apierrors.APIStatus
	if !errors.As(err, &status) || status.Status().Code != code || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want a %d that mentions %q", err, code, text)
	}
}

// Mention checks that there is one message for each text, and that it has that text.
func Mention(t *testing.T, messages []string, texts ...string) {
	t.Helper()
	if len(messages) != len(texts) {
		t.Errorf("got %q, want mentions of %q", messages, texts)
		return
	}
	for i, text := range texts {
		if !strings.Contains(messages[i], text) {
			t.Errorf("got %q, want a mention of %q", messages[i], text)
		}
	}
}
