package revisions

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"iter"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// Fingerprint is what the triggers need to know of a template. Revisions do not store theirs, since
// the digest can change with the version of the Kubernetes libraries.
type Fingerprint struct {
	digest [sha256.Size]byte
	images map[string]string
}

// FingerprintOf summarizes a template.
func FingerprintOf(template *corev1.PodTemplateSpec) *Fingerprint {
	// A template that came from JSON goes back to JSON.
	encoded, _ := json.Marshal(template)
	f := &Fingerprint{digest: sha256.Sum256(encoded), images: map[string]string{}}
	for container := range Containers(template) {
		f.images[container.Name] = container.Image
	}
	return f
}

// String returns the digest, which equal templates share.
func (f *Fingerprint) String() string { return hex.EncodeToString(f.digest[:]) }

// FingerprintOfRevision summarizes the template that a revision was made from. If that is
// unreadable, the result equals no other.
func FingerprintOfRevision(rc *corev1.ReplicationController) *Fingerprint {
	config, err := Decode(rc)
	if err != nil {
		return &Fingerprint{}
	}
	return FingerprintOf(config.Spec.Template)
}

// Triggered returns the causes of a new revision, or nil if no trigger fires. latest is the
// template of the newest revision, and nil if there is none.
func Triggered(triggers []appsv1.DeploymentTriggerPolicy, template *corev1.PodTemplateSpec, latest *Fingerprint) *appsv1.DeploymentDetails {
	current := FingerprintOf(template)
	if latest == nil {
		latest = &Fingerprint{}
	}
	if current.digest == latest.digest {
		return nil
	}
	var images []appsv1.DeploymentCause
	var onConfigChange bool
	for _, trigger := range triggers {
		onConfigChange = onConfigChange || trigger.Type == appsv1.DeploymentTriggerOnConfigChange
		params := imageParams(trigger)
		if params != nil && params.Automatic && slices.ContainsFunc(params.ContainerNames, func(name string) bool {
			return current.images[name] != latest.images[name]
		}) {
			images = append(images, appsv1.DeploymentCause{Type: trigger.Type, ImageTrigger: &appsv1.DeploymentCauseImageTrigger{From: params.From}})
		}
	}
	switch firstByConfigChange := onConfigChange && latest.images == nil; {
	case len(images) > 0 && !firstByConfigChange:
		return &appsv1.DeploymentDetails{Message: "image change", Causes: images}
	case onConfigChange:
		return &appsv1.DeploymentDetails{Message: "config change", Causes: []appsv1.DeploymentCause{{Type: appsv1.DeploymentTriggerOnConfigChange}}}
	}
	return nil
}

// Manual returns the cause of a revision that someone asked for.
func Manual() *appsv1.DeploymentDetails {
	return &appsv1.DeploymentDetails{Message: "manual change", Causes: []appsv1.DeploymentCause{{Type: appsv1.DeploymentTriggerManual}}}
}

// ResolveImages gives the containers of ImageChange triggers their images in registry, and reports
// whether that changed anything. A trigger that is not automatic only fills in a blank image, unless all is set.
func ResolveImages(spec *appsv1.DeploymentConfigSpec, registry string, all bool) bool {
	if registry == "" || spec.Template == nil {
		return false
	}
	var changed bool
	// Of two triggers for one container the first wins, or they would undo each other for ever.
	var taken []string
	for _, trigger := range spec.Triggers {
		params := imageParams(trigger)
		if params == nil {
			continue
		}
		source, ok := StreamPath(params.From)
		if !ok {
			continue
		}
		image := strings.TrimSuffix(registry, "/") + "/" + source
		for container := range Containers(spec.Template) {
			if !slices.Contains(params.ContainerNames, container.Name) || slices.Contains(taken, container.Name) {
				continue
			}
			if all || params.Automatic || Blank(container.Image) || container.Image == image {
				changed = changed || container.Image != image || params.LastTriggeredImage != image
				container.Image, params.LastTriggeredImage = image, image
				taken = append(taken, container.Name)
			}
		}
	}
	return changed
}

var streamPath = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*/[a-z0-9][a-z0-9._-]*:\w[\w.-]*$`)

// StreamPath returns <namespace>/<name>:<tag> for the source of a trigger, and false if that names no
// image stream. Old manifests name the stream alone, which stands for its tag "latest".
func StreamPath(from corev1.ObjectReference) (string, bool) {
	path := from.Namespace + "/" + from.Name
	if !strings.Contains(from.Name, ":") {
		path += ":latest"
	}
	return path, slices.Contains([]string{"ImageStreamTag", "ImageStream", "ImageRepository"}, from.Kind) && streamPath.MatchString(path)
}

// HasImageTrigger reports whether an ImageChange trigger names a container.
func HasImageTrigger(triggers []appsv1.DeploymentTriggerPolicy, container string) bool {
	return slices.ContainsFunc(triggers, func(trigger appsv1.DeploymentTriggerPolicy) bool {
		params := imageParams(trigger)
		return params != nil && slices.Contains(params.ContainerNames, container)
	})
}

// BlankImage returns the name of the first container that has no image, and false if all have one.
func BlankImage(template *corev1.PodTemplateSpec) (string, bool) {
	for container := range Containers(template) {
		if Blank(container.Image) {
			return container.Name, true
		}
	}
	return "", false
}

// Blank reports whether an image is left for a trigger to fill in. Manifests often put a space there.
func Blank(image string) bool { return strings.TrimSpace(image) == "" }

// Containers yields a template's init containers and containers.
func Containers(template *corev1.PodTemplateSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for _, list := range [...][]corev1.Container{template.Spec.InitContainers, template.Spec.Containers} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

func imageParams(trigger appsv1.DeploymentTriggerPolicy) *appsv1.DeploymentTriggerImageChangeParams {
	if trigger.Type != appsv1.DeploymentTriggerOnImageChange {
		return nil
	}
	return trigger.ImageChangeParams
}
