package stored

import (
	"crypto/sha256"
	"encoding/json"
	goruntime "runtime"
	"sync"
	"weak"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
)

// templates maps the digest of a pod template to a weak pointer to the one copy of it.
var templates sync.Map

// shareTemplate has a config that nobody will change use the same pod template as its equals. The
// template is most of a config, and the watch cache keeps each version that a change of the count
// or the status made. In the case at NewCodec, this saves 35 MiB.
func shareTemplate(obj runtime.Object) {
	config, ok := obj.(*apps.DeploymentConfig)
	if !ok || config.Spec.Template == nil {
		return
	}
	template := config.Spec.Template
	hash := sha256.New()
	if json.NewEncoder(hash).Encode(template) != nil {
		return
	}
	digest := [sha256.Size]byte(hash.Sum(nil))
	if known, ok := templates.Load(digest); ok {
		if shared := known.(weak.Pointer[corev1.PodTemplateSpec]).Value(); shared != nil {
			config.Spec.Template = shared
			return
		}
	}
	// The decoder leaves up to half of each list unused, and a copy does not.
	template = template.DeepCopy()
	config.Spec.Template = template
	pointer := weak.Make(template)
	templates.Store(digest, pointer)
	goruntime.AddCleanup(template, func(digest [sha256.Size]byte) { templates.CompareAndDelete(digest, pointer) }, digest)
}
