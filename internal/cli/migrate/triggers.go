package migrate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"scalebridge.dev/scalebridge/internal/cli/manifest"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// triggersAnnotation is how OpenShift lets an image stream drive a Deployment.
const triggersAnnotation = "image.openshift.io/triggers"

type imageTrigger struct {
	From      corev1.ObjectReference `json:"from"`
	FieldPath string                 `json:"fieldPath"`
	Paused    bool                   `json:"paused,omitempty"`
}

func (m *migration) convertTriggers(config manifest.Object) {
	triggers := config.Get("spec", "triggers")
	onConfigChange := !triggers.Exists()
	var carried []imageTrigger
	for _, trigger := range triggers.Items() {
		switch kind := trigger.Get("type").Text(); appsv1.DeploymentTriggerType(kind) {
		case appsv1.DeploymentTriggerOnConfigChange:
			onConfigChange = true
		case appsv1.DeploymentTriggerOnImageChange:
			carried = append(carried, m.convertImageTrigger(config, trigger.Get("imageChangeParams"))...)
		case appsv1.DeploymentTriggerManual:
		default:
			m.note(config, trigger, "a trigger of type %q has no equivalent", kind)
		}
	}
	if !onConfigChange {
		m.note(config, triggers, "spec.triggers has no ConfigChange, but a Deployment rolls out every change of its template; pause it to hold changes back")
	}
	if len(carried) > 0 {
		config.Map("metadata").Map("annotations").SetText(triggersAnnotation, encodeTriggers(carried))
	}
	config.Get("spec").Delete("triggers")
}

func (m *migration) convertImageTrigger(config manifest.Object, params manifest.Node) []imageTrigger {
	from := sourceOf(params)
	var carried []imageTrigger
	for _, name := range params.Get("containerNames").Items() {
		container, list := findContainer(config.Node, name.Text())
		if !container.Exists() {
			m.note(config, name, "the ImageChange trigger on %s is dropped for container %q, which the template does not have", from.Name, name.Text())
			continue
		}
		carried = append(carried, triggerFor(params, list, name.Text()))
		m.note(config, params, "the ImageChange trigger on %s has no equivalent outside OpenShift, where the annotation %s takes its place; container %s %s",
			from.Name, triggersAnnotation, name.Text(), m.resolveImage(config, container, from, params.Get("lastTriggeredImage").Text()))
	}
	if params.Get("containerNames").IsEmpty() {
		m.note(config, params, "the ImageChange trigger on %s is dropped, because it names no container", from.Name)
	}
	return carried
}

func sourceOf(params manifest.Node) corev1.ObjectReference {
	return corev1.ObjectReference{
		Kind:      cmp.Or(params.Get("from", "kind").Text(), "ImageStreamTag"),
		Name:      params.Get("from", "name").Text(),
		Namespace: params.Get("from", "namespace").Text(),
	}
}

func triggerFor(params manifest.Node, list, container string) imageTrigger {
	return imageTrigger{
		From:      sourceOf(params),
		FieldPath: fmt.Sprintf("spec.template.spec.%s[?(@.name==%q)].image", list, container),
		Paused:    params.Get("automatic").IsEmpty() || strings.EqualFold(params.Get("automatic").Text(), "false"),
	}
}

func encodeTriggers(triggers []imageTrigger) string {
	encoded, _ := json.Marshal(append([]imageTrigger{}, triggers...)) // Strings and booleans always encode.
	return string(encoded)
}

// annotationFor returns the annotation for the triggers that a patch gives a config, which may be unknown.
func annotationFor(triggers, config manifest.Node) string {
	var carried []imageTrigger
	for _, trigger := range triggers.Items() {
		params := trigger.Get("imageChangeParams")
		for _, name := range params.Get("containerNames").Items() {
			_, list := findContainer(config, name.Text())
			carried = append(carried, triggerFor(params, cmp.Or(list, "containers"), name.Text()))
		}
	}
	return encodeTriggers(carried)
}

// resolveImage gives a triggered container its image where that is known, and says what it runs.
// The bare name of a stream is never used, since it would pull someone else's image from Docker Hub.
func (m *migration) resolveImage(config manifest.Object, container manifest.Node, from corev1.ObjectReference, lastTriggered string) string {
	namespace := cmp.Or(from.Namespace, config.Namespace(), m.Namespace)
	image := strings.TrimSpace(container.Get("image").Text())
	switch {
	case m.ImageStreamRegistry != "" && namespace == "":
		return "keeps its image, because the stream's namespace is unknown: pass --namespace"
	case m.ImageStreamRegistry != "":
		image = strings.TrimSuffix(m.ImageStreamRegistry, "/") + "/" + namespace + "/" + from.Name
	case image != "":
		return fmt.Sprintf("runs %q as written", image)
	case strings.TrimSpace(lastTriggered) != "":
		image = lastTriggered
	default:
		return "has no image"
	}
	container.SetText("image", image)
	return "now runs " + image
}

func findContainer(config manifest.Node, name string) (container manifest.Node, list string) {
	for _, list := range []string{"containers", "initContainers"} {
		for _, container := range config.Get("spec", "template", "spec", list).Items() {
			if container.Get("name").Text() == name {
				return container, list
			}
		}
	}
	return manifest.Node{}, ""
}
