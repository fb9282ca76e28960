package clustertest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/test/cluster"
)

// As returns the same namespace for another client.
func (n *Namespace) As(client *cluster.Client) *Namespace {
	other := *n
	other.Client = client
	return &other
}

// User returns the namespace as a new user who has just these rights in it.
// The user's name, in Client.UserName, is unique to the namespace.
func (n *Namespace) User(name string, rules ...rbacv1.PolicyRule) *Namespace {
	n.t.Helper()
	// A rule that grants nothing real lets bind see the role arrive, even an empty one.
	rules = append(slices.Clone(rules), Rule("test.scalebridge.dev", "nothing", "get"))
	role := &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: rules}
	_, err := n.Cluster.Kube.RbacV1().Roles(n.Name).Create(n.t.Context(), role, metav1.CreateOptions{})
	Must(n.t, err)
	return n.bind(name, rbacv1.RoleRef{Kind: "Role", Name: name})
}

// UserWithRole is User with a ClusterRole, such as "view", bound in the namespace.
func (n *Namespace) UserWithRole(name, clusterRole string) *Namespace {
	n.t.Helper()
	return n.bind(name, rbacv1.RoleRef{Kind: "ClusterRole", Name: clusterRole})
}

// Rule builds a rule of one API group. Resources and verbs are separated by commas.
func Rule(group, resources, verbs string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: strings.Split(resources, ","), Verbs: strings.Split(verbs, ",")}
}

// bind makes the RoleBinding called name, and waits until the authorizer has
// seen it: a denial that came too early would stay in Scalebridge's cache.
func (n *Namespace) bind(name string, role rbacv1.RoleRef) *Namespace {
	n.t.Helper()
	client, err := n.Cluster.User(n.Name + ":" + name)
	Must(n.t, err)
	before, err := rightsOf(n.t.Context(), client, n.Name)
	Must(n.t, err)
	_, err = n.Cluster.Kube.RbacV1().RoleBindings(n.Name).Create(n.t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		RoleRef:    role,
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: client.UserName}},
	}, metav1.CreateOptions{})
	Must(n.t, err)
	Eventually(n.t, func() error {
		now, err := rightsOf(n.t.Context(), client, n.Name)
		if err == nil && now == before {
			return fmt.Errorf("%s has gained no right yet", client.UserName)
		}
		return err
	})
	return n.As(client)
}

func rightsOf(ctx context.Context, client *cluster.Client, namespace string) (int, error) {
	review, err := client.Kube.AuthorizationV1().SelfSubjectRulesReviews().Create(ctx,
		&authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace}}, metav1.CreateOptions{})
	if err != nil {
		return 0, err
	}
	return len(review.Status.ResourceRules), nil
}
