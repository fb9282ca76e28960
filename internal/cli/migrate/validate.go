package migrate

import (
	"fmt"
	"maps"
	"slices"

	kubeappsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// Kubernetes publishes its validation in no library. These are the rules that manifests from
// OpenShift are known to break; a server-side dry run has the last word.

const defaultProgressDeadlineSeconds = 600

var podPath = field.NewPath("spec", "template", "spec")

func validateDeployment(spec *kubeappsv1.DeploymentSpec) field.ErrorList {
	path, template := field.NewPath("spec"), &spec.Template
	if len(template.Spec.Containers) == 0 {
		return field.ErrorList{field.Required(podPath.Child("containers"), "a pod needs a container")}
	}
	labelsPath := path.Child("template", "metadata", "labels")
	errs := metavalidation.ValidateLabels(template.Labels, labelsPath)
	if spec.Selector != nil && !labels.SelectorFromValidatedSet(spec.Selector.MatchLabels).Matches(labels.Set(template.Labels)) {
		errs = append(errs, field.Invalid(labelsPath, template.Labels, "must include the selector, "+labels.FormatLabels(spec.Selector.MatchLabels)))
	}
	if replicas := ptr.Deref(spec.Replicas, 0); replicas < 0 {
		errs = append(errs, field.Invalid(path.Child("replicas"), replicas, "must not be negative"))
	}
	if deadline := ptr.Deref(spec.ProgressDeadlineSeconds, defaultProgressDeadlineSeconds); deadline <= spec.MinReadySeconds {
		errs = append(errs, field.Invalid(path.Child("progressDeadlineSeconds"), deadline, "must be greater than minReadySeconds"))
	}
	if template.Spec.ActiveDeadlineSeconds != nil {
		errs = append(errs, field.Forbidden(podPath.Child("activeDeadlineSeconds"), "a Deployment's pods cannot have one; remove it"))
	}
	errs = append(errs, validateImages(&template.Spec, func(image string) bool { return image == "" })...)
	return append(errs, validatePod(&template.Spec)...)
}

func validateImages(pod *corev1.PodSpec, unusable func(image string) bool) field.ErrorList {
	var errs field.ErrorList
	eachContainer(pod, func(container *corev1.Container, path *field.Path) {
		if unusable(container.Image) {
			errs = append(errs, field.Required(path.Child("image"),
				fmt.Sprintf("container %s needs an image; write one, or pass --image-stream-registry to take it from an ImageChange trigger", container.Name)))
		}
	})
	return errs
}

func validatePod(pod *corev1.PodSpec) field.ErrorList {
	var errs field.ErrorList
	if policy := pod.RestartPolicy; policy != "" && policy != corev1.RestartPolicyAlways {
		errs = append(errs, field.NotSupported(podPath.Child("restartPolicy"), policy, []corev1.RestartPolicy{corev1.RestartPolicyAlways}))
	}
	volumes, containers := sets.New[string](), sets.New[string]()
	for i, volume := range pod.Volumes {
		path := podPath.Child("volumes").Index(i)
		errs = append(errs, validateName(volume.Name, volumes, path.Child("name"))...)
		if claim := volume.PersistentVolumeClaim; claim != nil && claim.ClaimName == "" {
			errs = append(errs, field.Required(path.Child("persistentVolumeClaim", "claimName"), "name the claim, or remove the volume"))
		}
	}
	eachContainer(pod, func(container *corev1.Container, path *field.Path) {
		errs = append(errs, validateName(container.Name, containers, path.Child("name"))...)
		errs = append(errs, validateContainer(container, volumes, path)...)
	})
	return errs
}

func validateContainer(container *corev1.Container, volumes sets.Set[string], path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for i, mount := range container.VolumeMounts {
		path := path.Child("volumeMounts").Index(i)
		if !volumes.Has(mount.Name) {
			errs = append(errs, field.Invalid(path.Child("name"), mount.Name, "the pod has no volume of that name"))
		}
		if mount.MountPath == "" {
			errs = append(errs, field.Required(path.Child("mountPath"), "say where to mount the volume"))
		}
	}
	for i, port := range container.Ports {
		path := path.Child("ports").Index(i)
		errs = append(errs, invalid(path.Child("containerPort"), port.ContainerPort, validation.IsValidPortNum(int(port.ContainerPort)))...)
		if port.Name != "" {
			errs = append(errs, invalid(path.Child("name"), port.Name, validation.IsValidPortName(port.Name))...)
		}
	}
	for i, variable := range container.Env {
		if from := variable.ValueFrom; from != nil {
			path := path.Child("env").Index(i).Child("valueFrom")
			if ref := from.SecretKeyRef; ref != nil {
				errs = append(errs, validateKeyRef(ref.Name, ref.Key, path.Child("secretKeyRef"))...)
			}
			if ref := from.ConfigMapKeyRef; ref != nil {
				errs = append(errs, validateKeyRef(ref.Name, ref.Key, path.Child("configMapKeyRef"))...)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(container.Resources.Requests)) {
		request := container.Resources.Requests[name]
		if limit, limited := container.Resources.Limits[name]; limited && request.Cmp(limit) > 0 {
			errs = append(errs, field.Invalid(path.Child("resources", "requests", string(name)), request.String(), "must not exceed the limit, "+limit.String()))
		}
	}
	return errs
}

func validateKeyRef(name, key string, path *field.Path) field.ErrorList {
	return append(invalid(path.Child("name"), name, validation.IsDNS1123Subdomain(name)), invalid(path.Child("key"), key, validation.IsConfigMapKey(key))...)
}

func validateName(name string, taken sets.Set[string], path *field.Path) field.ErrorList {
	if taken.Has(name) {
		return field.ErrorList{field.Duplicate(path, name)}
	}
	taken.Insert(name)
	return invalid(path, name, validation.IsDNS1123Label(name))
}

func invalid[T string | int32](path *field.Path, value T, problems []string) field.ErrorList {
	if len(problems) == 0 {
		return nil
	}
	return field.ErrorList{field.Invalid(path, value, problems[0])}
}

func eachContainer(pod *corev1.PodSpec, visit func(*corev1.Container, *field.Path)) {
	for i := range pod.InitContainers {
		visit(&pod.InitContainers[i], podPath.Child("initContainers").Index(i))
	}
	for i := range pod.Containers {
		visit(&pod.Containers[i], podPath.Child("containers").Index(i))
	}
}
