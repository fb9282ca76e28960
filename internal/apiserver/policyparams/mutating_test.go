package policyparams

import (
	"strings"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/client-go/discovery"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/openapi"
	"k8s.io/client-go/openapi/openapitest"
	clienttesting "k8s.io/client-go/testing"
)

// withOpenAPI fills in what the fake discovery lacks, and the mutating plugin asks for.
type withOpenAPI struct{ *fake.Clientset }

type openAPIDiscovery struct{ discovery.DiscoveryInterfaces }

func (c withOpenAPI) Discovery() discovery.DiscoveryInterfaces {
	return openAPIDiscovery{c.Clientset.Discovery()}
}

func (openAPIDiscovery) OpenAPIV3() openapi.Client { return openapitest.NewFakeClient() }

// The end-to-end tests cover validating policies. Their default cluster is too old for mutating ones.
func TestAMutatingPolicyReadsItsParameterOnlyForRequestsThatItMatches(t *testing.T) {
	all := &metav1.LabelSelector{}
	host := fake.NewClientset(
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}},
		&admissionregistrationv1.MutatingAdmissionPolicy{
			ObjectMeta: metav1.ObjectMeta{Name: "policy"},
			Spec: admissionregistrationv1.MutatingAdmissionPolicySpec{
				ParamKind: &admissionregistrationv1.ParamKind{APIVersion: "v1", Kind: "ConfigMap"},
				MatchConstraints: &admissionregistrationv1.MatchResources{
					NamespaceSelector: all,
					ObjectSelector:    &metav1.LabelSelector{MatchLabels: map[string]string{"scope": "in"}},
				},
				MatchConditions: []admissionregistrationv1.MatchCondition{{Name: "named", Expression: "object.metadata.name != 'exempt'"}},
			},
		},
		&admissionregistrationv1.MutatingAdmissionPolicyBinding{
			ObjectMeta: metav1.ObjectMeta{Name: "binding"},
			Spec:       admissionregistrationv1.MutatingAdmissionPolicyBindingSpec{PolicyName: "policy", ParamRef: &admissionregistrationv1.ParamRef{Name: "settings"}},
		},
	)
	host.Resources = []*metav1.APIResourceList{{GroupVersion: "v1", APIResources: []metav1.APIResource{{Name: "configmaps", Kind: "ConfigMap", Namespaced: true}}}}
	params := dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())
	params.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(action.GetResource().GroupResource(), "", nil)
	})

	plugin, err := mutating.NewPlugin(nil)
	if err != nil {
		t.Fatal(err)
	}
	factory := informers.NewSharedInformerFactory(host, 0)
	plugin.SetEnabled(true)
	plugin.SetExternalKubeClientSet(withOpenAPI{host})
	plugin.SetDrainedNotification(t.Context().Done())
	plugin.SetUnconditionalAuthorizer(authorizerfactory.NewAlwaysAllowAuthorizer())
	NewInitializer(factory, host.Discovery(), params).Initialize(plugin)
	if err := plugin.ValidateInitialization(); err != nil {
		t.Fatal(err)
	}
	factory.Start(t.Context().Done())
	admit := func(name, scope string) error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, Labels: map[string]string{"scope": scope}}}
		return plugin.Admit(t.Context(), admission.NewAttributesRecord(pod, nil, corev1.SchemeGroupVersion.WithKind("Pod"), pod.Namespace, name,
			corev1.SchemeGroupVersion.WithResource("pods"), "", admission.Create, nil, false, &user.DefaultInfo{}), admission.NewObjectInterfacesFromScheme(scheme.Scheme))
	}

	if err := admit("web", "out"); err != nil || len(params.Actions()) > 0 {
		t.Errorf("outside the selector: %v, after the reads %v", err, params.Actions())
	}
	if err := admit("exempt", "in"); err != nil {
		t.Errorf("outside the condition: %v", err)
	}
	if err := admit("web", "in"); err == nil || !strings.Contains(err.Error(), "`configmaps: Read`") {
		t.Errorf("in scope: %v, want the value to add", err)
	}
	for _, action := range host.Actions() {
		if action.GetResource().Resource == "configmaps" {
			t.Errorf("an informer was started for the parameter: %v", action)
		}
	}
}
