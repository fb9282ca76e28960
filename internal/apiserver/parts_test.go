package apiserver

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	restfake "k8s.io/client-go/rest/fake"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	aggregatorfake "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/fake"

	"scalebridge.dev/scalebridge/internal/apiserver/registration"
	"scalebridge.dev/scalebridge/pkg/apis/apps"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

// hostWithGroups answers the discovery of each group with a status code, which is 404 by default.
type hostWithGroups struct {
	*fake.Clientset
	codes map[string]int
}

func (h hostWithGroups) Discovery() discovery.DiscoveryInterfaces {
	return discovery.NewDiscoveryClient(&restfake.RESTClient{
		NegotiatedSerializer: scheme.Codecs.WithoutConversion(),
		Client: restfake.CreateHTTPClient(func(r *http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: cmp.Or(h.codes[path.Base(r.URL.Path)], http.StatusNotFound), Body: io.NopCloser(strings.NewReader("{}"))}, nil
		}),
	})
}

// storeWithKey is an etcd that holds at most one key.
type storeWithKey struct {
	clientv3.KV
	key string
}

func (s storeWithKey) Get(_ context.Context, prefix string, _ ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	if !strings.HasPrefix(s.key, prefix) {
		return &clientv3.GetResponse{}, nil
	}
	return &clientv3.GetResponse{Kvs: []*mvccpb.KeyValue{{Key: []byte(s.key)}}}, nil
}

func TestAPartIsWithdrawnOnlyWhenNothingUsesIt(t *testing.T) {
	const noAPI, noConfigs = "--serve-api=false", "--deployment-configs=false"
	web := metav1.ObjectMeta{Namespace: "shop", Name: "web"}
	hpaOf := func(apiVersion, kind string) []runtime.Object {
		return []runtime.Object{&autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: web, Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: apiVersion, Kind: kind},
		}}}
	}
	controllerOf := func(apiVersion string) []runtime.Object {
		rc := &corev1.ReplicationController{ObjectMeta: web}
		rc.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: "DeploymentConfig"}}
		return []runtime.Object{rc}
	}
	both := []string{apps.GroupName, scalebridge.GroupName}
	for name, test := range map[string]struct {
		flag, storedKey string
		objects         []runtime.Object
		// discovery is the host's answer about both groups, and otherServer says that their APIServices lead elsewhere.
		discovery   int
		otherServer bool
		wantError   string
		wantLeft    []string
	}{
		"an unused API":                       {flag: noAPI},
		"an HPA on a Deployment":              {flag: noAPI, objects: hpaOf("apps/v1", "Deployment")},
		"an HPA on a ScaleTarget":             {flag: noAPI, objects: hpaOf("scalebridge.dev/v1", "ScaleTarget"), wantError: "shop/web scales a ScaleTarget", wantLeft: both},
		"the pods of a config":                {flag: noAPI, objects: controllerOf("apps.scalebridge.dev/v1"), wantError: "shop/web belongs to", wantLeft: both},
		"the pods of OpenShift's config":      {flag: noAPI, objects: controllerOf("apps.openshift.io/v1")},
		"an HPA on a group that is not there": {flag: noAPI, objects: hpaOf("scalebridge.dev/v1", "ScaleTarget"), discovery: http.StatusNotFound, wantLeft: both},
		"discovery fails":                     {flag: noAPI, discovery: http.StatusInternalServerError, wantError: "looking for the group", wantLeft: both},
		"another server's groups":             {flag: noAPI, otherServer: true, wantLeft: both},

		"no configs, but a ScaleTarget": {
			flag: noConfigs, storedKey: "/scalebridge.dev/scaletargets/shop/web", objects: hpaOf("scalebridge.dev/v1", "ScaleTarget"), wantLeft: both[1:],
		},
		"a stored config":    {flag: noConfigs, storedKey: "/apps.scalebridge.dev/deploymentconfigs/shop/web", wantError: "such as shop/web", wantLeft: both},
		"an HPA on a config": {flag: noConfigs, objects: hpaOf("apps.scalebridge.dev/v1", "DeploymentConfig"), wantError: "--cascade=orphan", wantLeft: both},
	} {
		t.Run(name, func(t *testing.T) {
			o := parse(t, test.flag)
			client, aggregator := hostWithGroups{fake.NewSimpleClientset(test.objects...), map[string]int{}}, aggregatorfake.NewSimpleClientset()
			service := &apiregistrationv1.ServiceReference{Namespace: o.namespace, Name: "scalebridge"}
			if test.otherServer {
				service.Namespace = "elsewhere"
			}
			for _, group := range both {
				client.codes[group] = cmp.Or(test.discovery, http.StatusOK)
				must(t, aggregator.Tracker().Add(&apiregistrationv1.APIService{
					ObjectMeta: metav1.ObjectMeta{Name: "v1." + group}, Spec: apiregistrationv1.APIServiceSpec{Group: group, Service: service},
				}))
			}
			apiServices := aggregator.ApiregistrationV1().APIServices()
			w := &wiring{options: o, host: &host{client: client}, registrar: &registration.Registrar{APIServices: apiServices, Namespace: o.namespace}}

			if o.serveAPI {
				expectError(t, w.retireDeploymentConfigs(t.Context(), storeWithKey{key: etcdPrefix + test.storedKey}), test.wantError)
			} else {
				expectError(t, w.retireAPI(t.Context()), test.wantError)
			}
			list, err := apiServices.List(t.Context(), metav1.ListOptions{})
			must(t, err)
			var left []string
			for _, apiService := range list.Items {
				left = append(left, apiService.Spec.Group)
			}
			if slices.Sort(left); !slices.Equal(left, test.wantLeft) {
				t.Errorf("the APIServices of %q are left, want %q", left, test.wantLeft)
			}
		})
	}
}
