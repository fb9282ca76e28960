// Package deploymentconfig runs DeploymentConfigs: it makes their revisions, carries out the steps
// that package rollout chooses, and reports status.
package deploymentconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"scalebridge.dev/scalebridge/internal/kube/loop"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/kube/watches"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	appsclient "scalebridge.dev/scalebridge/pkg/generated/clientset/versioned/typed/apps/v1"
	appsinformers "scalebridge.dev/scalebridge/pkg/generated/informers/externalversions/apps/v1"
	appslisters "scalebridge.dev/scalebridge/pkg/generated/listers/apps/v1"
)

const (
	workers  = 4
	byConfig = "config"

	// lookAgain is the pause of a sync that waits for a cache or for a budget.
	lookAgain = time.Second
)

// Config is what the controller needs from the server.
type Config struct {
	Client  appsclient.DeploymentConfigsGetter
	Configs appsinformers.DeploymentConfigInformer
	Host    kubernetes.Interface
	// HostInformers gains an informer of the ReplicationControllers that are revisions.
	HostInformers informers.SharedInformerFactory
	Pods          *pods.Cache
	Recorder      record.EventRecorder
	// ImageRegistry resolves ImageChange triggers. It can be empty.
	ImageRegistry string
}

// Controller reconciles all DeploymentConfigs.
type Controller struct {
	client        appsclient.DeploymentConfigsGetter
	configs       appslisters.DeploymentConfigLister
	host          corev1client.CoreV1Interface
	revisions     cache.TypedIndexer[*revision]
	pods          *pods.Cache
	recorder      record.EventRecorder
	imageRegistry string
	loop          *loop.Loop
	flapSyncs     *rate.Limiter

	// anchored has the time at which a revision, by UID, was last given its owners. deleted has deletions by name.
	anchored, deleted *utilcache.Expiring

	mu sync.Mutex
	// written holds the resourceVersion of the last write to a config's revisions, until the cache has it.
	written map[cache.ObjectName]string
}

// New returns a Controller. The informers must not have started.
func New(config Config) (*Controller, error) {
	c := &Controller{
		client:        config.Client,
		configs:       config.Configs.Lister(),
		host:          config.Host.CoreV1(),
		pods:          config.Pods,
		recorder:      config.Recorder,
		imageRegistry: config.ImageRegistry,
		flapSyncs:     rate.NewLimiter(flapSyncsPerSecond, flapSyncBurst),
		anchored:      utilcache.NewExpiring(),
		deleted:       utilcache.NewExpiring(),
		written:       map[cache.ObjectName]string{},
	}
	c.loop = loop.New("deploymentconfig", workers, c.sync)
	configs := cache.NewTypedSharedIndexInformer[*appsv1.DeploymentConfig](config.Configs.Informer())
	_, queueErr := configs.AddEventHandler(c.loop.Handler())
	_, deleteErr := configs.AddTypedEventHandler(appsinformers.DeploymentConfigHandlerFuncs{DeleteFunc: c.configDeleted})

	// Filed under a type of our own, so that another user of the factory still gets whole objects.
	informer := cache.NewTypedSharedIndexInformer[*revision](config.HostInformers.InformerFor(&revision{}, newRevisionInformer))
	c.revisions = informer.GetTypedIndexer()
	_, revisionsErr := watches.OnChange(informer, c.revisionChanged)
	if err := errors.Join(queueErr, deleteErr, revisionsErr, informer.SetTransform(newTrimmer().trim)); err != nil {
		return nil, fmt.Errorf("watching DeploymentConfigs and their revisions: %w", err)
	}
	config.Pods.OnChange(c.podChanged)
	return c, nil
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context) { c.loop.Run(ctx) }

func newRevisionInformer(host kubernetes.Interface, resync time.Duration) cache.SharedIndexInformer {
	return coreinformers.NewFilteredReplicationControllerInformer(host, metav1.NamespaceAll, resync,
		cache.Indexers{byConfig: func(obj any) ([]string, error) { return []string{obj.(*revision).config.String()}, nil }},
		func(options *metav1.ListOptions) { options.LabelSelector = appsv1.ConfigNameLabel })
}

func (c *Controller) revisionChanged(old, r *revision) {
	// A new label moves it to another config.
	c.loop.Add(cmp.Or(old, r).config)
	c.loop.Add(cmp.Or(r, old).config)
}

// podChanged passes on what a ReplicationController's status does not tell: the fate of hook pods,
// and the end of a pod that the Recreate strategy waits for.
func (c *Controller) podChanged(pod *corev1.Pod) {
	rc := pod.Labels[appsv1.HookForLabel]
	if i := strings.LastIndexByte(rc, '-'); i > 0 {
		c.loop.Add(cache.NewObjectName(pod.Namespace, rc[:i]))
	}
	if name := pod.Labels[appsv1.ConfigPodLabel]; name != "" {
		if config, err := c.configs.DeploymentConfigs(pod.Namespace).Get(name); err == nil && recreates(config) {
			c.loop.Add(cache.MetaObjectToName(config))
		}
	}
}

func (c *Controller) wrote(config *appsv1.DeploymentConfig, rc *corev1.ReplicationController) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := cache.MetaObjectToName(config)
	// A patch that changed nothing answers with an old version.
	if order, err := resourceversion.CompareResourceVersion(rc.ResourceVersion, c.written[name]); err != nil || order > 0 {
		c.written[name] = rc.ResourceVersion
	}
}

// behind reports whether the cache lacks a write of ours. A step that was planned without it could
// hand out the same room twice.
func (c *Controller) behind(name cache.ObjectName) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	written, waiting := c.written[name]
	if !waiting {
		return false
	}
	if order, err := resourceversion.CompareResourceVersion(c.revisions.LastStoreSyncResourceVersion(), written); err == nil && order < 0 {
		return true
	}
	delete(c.written, name)
	return false
}
