package apiserver

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

// A server that lacks a part would answer 404 for its objects: the garbage collector may then delete
// their dependents, and their HPAs stand still. One that does not start is a 503, or leaves its
// predecessor running. So these checks come before the first answer.

// groupsOf returns the groups of the parts that are on.
func groupsOf(o *options) (groups []string) {
	if o.serveAPI {
		groups = append(groups, scalebridge.GroupName)
	}
	if o.deploymentConfigs {
		groups = append(groups, apps.GroupName, apps.OpenShiftGroupName)
	}
	return groups
}

// retireAPI withdraws what is still registered of the API, unless it is in use.
func (w *wiring) retireAPI(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	// What names a group that is not registered has nothing to lose, and any tenant can create that.
	groups, err := w.registered(ctx, apps.GroupName, scalebridge.GroupName)
	if err == nil && len(groups) > 0 {
		if err = w.checkNamedStore(ctx); err == nil {
			err = w.withdraw(ctx, groups)
		}
	}
	if err != nil {
		return fmt.Errorf("refusing --serve-api=false: %w. With the API on, first run `kubectl scalebridge prepare-uninstall`, which keeps every pod running", err)
	}
	return nil
}

// retireDeploymentConfigs does the same for their groups.
func (w *wiring) retireDeploymentConfigs(ctx context.Context, etcd clientv3.KV) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	groups, err := w.registered(ctx, apps.GroupName)
	if err == nil {
		err = w.checkStore(ctx, etcd, apps.Resource("deploymentconfigs"))
	}
	if err == nil && len(groups) > 0 {
		err = w.withdraw(ctx, groups)
	}
	if err != nil {
		return fmt.Errorf("refusing --deployment-configs=false: %w. With that part on, first delete the HPAs of DeploymentConfigs, and run "+
			"`kubectl delete deploymentconfigs.apps.scalebridge.dev --all --all-namespaces --cascade=orphan`, which keeps every pod running", err)
	}
	return nil
}

// registered returns those of the groups that have an APIService, available or not. Discovery tells that without a right.
func (w *wiring) registered(ctx context.Context, groups ...string) (found []string, _ error) {
	for _, group := range groups {
		if err := w.host.client.Discovery().RESTClient().Get().AbsPath("apis", group).Do(ctx).Error(); err == nil {
			found = append(found, group)
		} else if !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("looking for the group %s: %w", group, err)
		}
	}
	return found, nil
}

// checkNamedStore looks into the store, if the flags still name one.
func (w *wiring) checkNamedStore(ctx context.Context) error {
	if files, _ := os.ReadDir(w.options.dataDir); w.options.embedsEtcd() && len(files) == 0 {
		return nil
	}
	etcd, err := openEtcd(ctx, w.options, w.host)
	if err != nil {
		return err
	}
	defer etcd.close()
	return w.checkStore(ctx, etcd, apps.Resource("deploymentconfigs"), scalebridge.Resource("scaletargets"), scalebridge.Resource("scalegroups"))
}

// checkStore fails if an object of one of the resources is stored.
func (w *wiring) checkStore(ctx context.Context, etcd clientv3.KV, resources ...schema.GroupResource) error {
	for _, resource := range resources {
		prefix := path.Join("/", w.options.recommended.Etcd.StorageConfig.Prefix, resource.Group, resource.Resource) + "/"
		found, err := etcd.Get(ctx, prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly(), clientv3.WithLimit(1))
		if err != nil {
			return fmt.Errorf("looking for %s in the store: %w", resource.Resource, err)
		}
		if len(found.Kvs) > 0 {
			return fmt.Errorf("the store has %s, such as %s", resource.Resource, strings.TrimPrefix(string(found.Kvs[0].Key), prefix))
		}
	}
	return nil
}

// withdraw deletes the APIServices of groups that no HPA and no ReplicationController names. The
// garbage collector then deletes that of apps.openshift.io, if it is the server's.
func (w *wiring) withdraw(ctx context.Context, groups []string) error {
	goes := func(apiVersion string) bool {
		return slices.Contains(groups, schema.FromAPIVersionAndKind(apiVersion, "").Group)
	}
	hpas, err := w.host.client.AutoscalingV2().HorizontalPodAutoscalers(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, hpa := range hpas.Items {
		if ref := hpa.Spec.ScaleTargetRef; goes(ref.APIVersion) {
			return fmt.Errorf("the HorizontalPodAutoscaler %s scales a %s", klog.KObj(&hpa), ref.Kind)
		}
	}
	if slices.Contains(groups, apps.GroupName) {
		controllers, err := w.host.client.CoreV1().ReplicationControllers(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, rc := range controllers.Items {
			if slices.ContainsFunc(rc.OwnerReferences, func(owner metav1.OwnerReference) bool { return goes(owner.APIVersion) }) {
				return fmt.Errorf("the ReplicationController %s belongs to a DeploymentConfig", klog.KObj(&rc))
			}
		}
	}
	for _, group := range groups {
		// Another replica may have come first.
		if err := w.registrar.Withdraw(ctx, group); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("nothing needs the APIService v1.%s, but you must delete it: %w", group, err)
		}
	}
	return nil
}
