package cutover

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"scalebridge.dev/scalebridge/internal/cli/manifest"
	"scalebridge.dev/scalebridge/internal/cli/migrate"
	"scalebridge.dev/scalebridge/internal/deploymentconfig/revisions"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
)

// convert does to the live config what migrate does to a file, so that a repository which was
// migrated has the same immutable selector. The pods are those of the serving revision, which may be nil.
func (c *Cutover) convert(s *scene, serving *corev1.ReplicationController) error {
	config := s.rawConfig.DeepCopy()
	config.SetOwnerReferences(nil)
	config.SetFinalizers(nil)
	if template := servingTemplate(s.dc, serving); template != nil {
		c.Warn("the Deployment gets the template of " + serving.Name + ", which serves, and not the config's, which differs")
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(template)
		if err == nil {
			err = unstructured.SetNestedMap(config.Object, content, "spec", "template")
		}
		if err != nil {
			return err
		}
	}
	text, err := yaml.Marshal(config.Object)
	if err != nil {
		return err
	}
	file, err := manifest.Parse(c.nameOf(Config), text)
	if err != nil {
		return err
	}
	for _, note := range migrate.Run([]*manifest.File{file}, migrate.Options{ToDeployment: true, Hooks: c.Hooks}).Notes {
		c.Warn(note.Message)
	}
	for _, object := range file.Objects() {
		converted := &unstructured.Unstructured{}
		if err := object.Decode(&converted.Object); err != nil {
			return err
		}
		c.converted = append(c.converted, converted)
	}
	return nil
}

// servingTemplate returns nil if the config's own template is what runs. It is not after a failed
// rollout, with a change that no trigger has picked up, or with a blank image.
func servingTemplate(config *appsv1.DeploymentConfig, serving *corev1.ReplicationController) *corev1.PodTemplateSpec {
	if serving == nil || serving.Spec.Template == nil || config.Spec.Template == nil {
		return nil
	}
	_, blank := revisions.BlankImage(config.Spec.Template)
	if !blank && revisions.FingerprintOf(config.Spec.Template).String() == revisions.FingerprintOfRevision(serving).String() {
		return nil
	}
	template := serving.Spec.Template.DeepCopy()
	delete(template.Labels, appsv1.RevisionPodLabel)
	for _, key := range []string{appsv1.ConfigNameAnnotation, appsv1.RevisionAnnotation, appsv1.RevisionNameAnnotation} {
		delete(template.Annotations, key)
	}
	return template
}

// manifest returns the objects as they are at the end. A count that an autoscaler sets is left out,
// since each apply would reset it.
func (c *Cutover) manifest(s *scene) (objects []runtime.Object) {
	for _, object := range c.converted {
		objects = append(objects, object)
	}
	spec, _ := c.converted[0].Object["spec"].(map[string]any)
	spec["replicas"] = int64(recordOf(&s.state, c.To, c.pace).Count)
	for _, a := range s.autoscalers {
		if a.kind != vpas {
			delete(spec, "replicas")
		}
		if metav1.GetControllerOf(a) == nil {
			ref, _, _ := unstructured.NestedStringMap(a.Object, "spec", a.kind.refField)
			maps.Copy(ref, c.referenceFor(a, Deployment))
			_ = unstructured.SetNestedStringMap(a.Object, ref, "spec", a.kind.refField) // The reference has just been read from there.
			objects = append(objects, a.Unstructured)
		}
	}
	return objects
}
