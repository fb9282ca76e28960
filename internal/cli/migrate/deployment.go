package migrate

import (
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"scalebridge.dev/scalebridge/internal/cli/manifest"
	"scalebridge.dev/scalebridge/pkg/apis/apps"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

var revisionName = regexp.MustCompile(`^(.+)-\d+$`)

// convert turns the body of a config into that of a Deployment. It edits the tree instead of going
// through the API types, so that comments, order and a Template's parameters survive.
func (m *migration) convert(config manifest.Object) {
	spec := config.Get("spec")
	m.convertMetadata(config)
	m.convertSelector(config)
	spec.Set("progressDeadlineSeconds", m.convertStrategy(config, spec, "strategy", false))
	m.convertTriggers(config)
	if spec.IsMap() && !spec.Get("replicas").Exists() {
		m.Warnings = append(m.Warnings, noteOn(config, spec, "spec.replicas is not set, so the Deployment starts with 1 pod, however many the config has; "+
			"to replace a running config, use kubectl scalebridge cutover"))
	}
	m.convertRest(config)
}

// convertRest deals with the fields that are the same in a config and in a patch of one.
func (m *migration) convertRest(config manifest.Object) {
	spec := config.Get("spec")
	m.dropBounds(config)
	if test := spec.Get("test"); !test.IsEmpty() && !strings.EqualFold(test.Text(), "false") {
		m.note(config, test, "spec.test has no equivalent: the Deployment keeps running after a rollout, where the config went back to zero")
	}
	if replicas := spec.Get("replicas"); replicas.IsString() {
		if count, err := strconv.ParseInt(replicas.Text(), 10, 32); err == nil {
			m.note(config, replicas, "spec.replicas was the string %q and is now a number", replicas.Text())
			spec.SetInt("replicas", int(count))
		}
	}
	spec.Delete("test")
	config.Delete("status")
}

func (m *migration) convertMetadata(config manifest.Object) {
	metadata := config.Get("metadata")
	// These describe the stored config, and the Deployment is another object.
	metadata.Delete("uid", "resourceVersion", "selfLink", "generation", "creationTimestamp", "managedFields")
	deleteAnnotation(metadata, corev1.LastAppliedConfigAnnotation)
	for _, owner := range metadata.Get("ownerReferences").Items() {
		m.note(config, owner, "metadata.ownerReferences names %s %s: where no object has that UID, the garbage collector deletes the Deployment",
			owner.Get("kind").Text(), owner.Get("name").Text())
	}
}

func deleteAnnotation(metadata manifest.Node, key string) {
	annotations := metadata.Get("annotations")
	if annotations.Get(key).Exists() {
		if annotations.Delete(key); annotations.IsEmpty() {
			metadata.Delete("annotations")
		}
	}
}

// convertSelector writes out the label that a config's controller adds to its pods and to their
// selector. Services select on it, and it keeps apart two configs whose other labels are the same.
func (m *migration) convertSelector(config manifest.Object) {
	spec, name := config.Get("spec"), config.Name()
	if !spec.Get("template").IsMap() {
		return
	}
	labels := spec.Get("template").Map("metadata").Map("labels")
	selector := spec.Get("selector")
	if selector.Get("matchLabels").IsMap() {
		selector = selector.Get("matchLabels")
	}
	if selector.IsEmpty() {
		selector = labels
	}
	spec.Reset("selector").Set("matchLabels", selector)

	if invalid := !config.InTemplate && len(validation.IsValidLabelValue(name)) > 0; invalid || name == "" {
		m.note(config, labels, "the pods lack the label %s, because the name is not a label value", appsv1.ConfigPodLabel)
		return
	}
	if written := labels.Get(appsv1.ConfigPodLabel); written.Exists() && written.Text() != name {
		m.note(config, written, "the label %s is now %q, as it was on the config's running pods, and not %q, as the template said",
			appsv1.ConfigPodLabel, name, written.Text())
	}
	labels.SetText(appsv1.ConfigPodLabel, name)
	spec.Get("selector", "matchLabels").SetText(appsv1.ConfigPodLabel, name)
}

// dropBounds removes what only Scalebridge's own DeploymentConfigs have.
func (m *migration) dropBounds(config manifest.Object) {
	const remedy = "%s has no equivalent: set it on a ScaleTarget in front of the Deployment (kubectl scalebridge adopt)"
	metadata, spec := config.Get("metadata"), config.Get("spec")
	for _, field := range []string{"minReplicas", "maxReplicas", "rolloutGuard"} {
		if spec.Get(field).Exists() {
			m.note(config, spec.Get(field), remedy, "spec."+field)
		}
		spec.Delete(field)
	}
	for _, key := range []string{apps.MinReplicasAnnotation, apps.MaxReplicasAnnotation, apps.RolloutGuardAnnotation} {
		if value := metadata.Get("annotations", key); value.Exists() {
			m.note(config, value, remedy, "the annotation "+key)
		}
		deleteAnnotation(metadata, key)
	}
}
