package migrate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	kubeappsv1 "k8s.io/api/apps/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	strictjson "sigs.k8s.io/json"

	"scalebridge.dev/scalebridge/internal/cli/manifest"
	"scalebridge.dev/scalebridge/pkg/apis/apps"
	appsv1 "scalebridge.dev/scalebridge/pkg/apis/apps/v1"
	"scalebridge.dev/scalebridge/pkg/apis/apps/validation"
	"scalebridge.dev/scalebridge/pkg/apis/install"
	openshiftappsv1 "scalebridge.dev/scalebridge/pkg/apis/openshiftapps/v1"
)

var scheme = sync.OnceValue(install.NewScheme)

// checkConfig says why the server will refuse a config, by the server's own rules.
func (m *migration) checkConfig(config manifest.Object) {
	group := openshiftappsv1.GroupName
	var versioned runtime.Object = &openshiftappsv1.DeploymentConfig{}
	if groupOf(config.APIVersion) == appsv1.GroupName {
		group, versioned = appsv1.GroupName, &appsv1.DeploymentConfig{}
	}
	ok := m.decode(config, versioned, func(path string, parent manifest.Node, key string) {
		m.refuse(config, parent.Get(key), "%s is an unknown field; remove it, or apply with --validate=warn", path)
	})
	if !ok || config.InTemplate {
		return
	}
	scheme().Default(versioned)
	var internal apps.DeploymentConfig
	if err := scheme().Convert(versioned, &internal, nil); err != nil {
		m.refuse(config, config.Node, "%v", err)
		return
	}
	completeMetadata(&internal.ObjectMeta)
	m.refuseAll(config, validation.ValidateDeploymentConfig(&internal, group))
	if internal.Spec.Template != nil {
		m.doomAll(config, validatePod(&internal.Spec.Template.Spec))
	}
}

// checkDeployment drops the fields that OpenShift ignored, and says why a cluster will refuse what is left.
func (m *migration) checkDeployment(object manifest.Object) {
	var deployment kubeappsv1.Deployment
	ok := m.decode(object, &deployment, func(path string, parent manifest.Node, key string) {
		m.note(object, parent.Get(key), "%s is dropped: it is an unknown field, which had no effect", path)
		parent.Delete(key)
	})
	if !ok || object.InTemplate {
		return
	}
	completeMetadata(&deployment.ObjectMeta)
	errs := apivalidation.ValidateObjectMeta(&deployment.ObjectMeta, true, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
	m.refuseAll(object, append(errs, validateDeployment(&deployment.Spec)...))
	m.doomAll(object, validateImages(&deployment.Spec.Template.Spec, func(image string) bool { return strings.TrimSpace(image) != image }))
}

// completeMetadata fills in what kubectl and the server would before they validate.
func completeMetadata(metadata *metav1.ObjectMeta) {
	metadata.Namespace = cmp.Or(metadata.Namespace, metav1.NamespaceDefault)
	if metadata.Name == "" && metadata.GenerateName != "" {
		metadata.Name = metadata.GenerateName + "x"
	}
}

// decode reads an object as a server does, calling unknown for each field that the type lacks.
func (m *migration) decode(object manifest.Object, into runtime.Object, unknown func(path string, parent manifest.Node, key string)) bool {
	concrete := object.Copy()
	// A variable can stand for a value of any type.
	concrete.Walk(func(_ string, parent manifest.Node, key string) {
		if hasVariable(parent.Get(key)) {
			parent.Delete(key)
		}
	})
	data, err := concrete.JSON()
	var strictErrs []error
	if err == nil {
		strictErrs, err = strictjson.UnmarshalStrict(data, into, strictjson.DisallowUnknownFields)
	}
	if mismatch := (*json.UnmarshalTypeError)(nil); errors.As(err, &mismatch) {
		m.refuse(object, nodeAt(object, mismatch.Field), "%s must be of type %s, not a %s", mismatch.Field, mismatch.Type, mismatch.Value)
		return false
	}
	if err != nil {
		m.refuse(object, object.Node, "%v", err)
		return false
	}
	var paths []string
	for _, err := range strictErrs {
		if fieldErr, ok := errors.AsType[strictjson.FieldError](err); ok {
			paths = append(paths, fieldErr.FieldPath())
		}
	}
	object.Walk(func(path string, parent manifest.Node, key string) {
		if slices.Contains(paths, path) {
			unknown(path, parent, key)
		}
	})
	return true
}

func (m *migration) refuseAll(object manifest.Object, errs field.ErrorList) {
	for _, err := range certain(object, errs) {
		m.refuse(object, nodeAt(object, err.Field), "%v", err)
	}
}

// doomAll notes faults that a cluster may find only when it comes to create the pods.
func (m *migration) doomAll(object manifest.Object, errs field.ErrorList) {
	for _, err := range certain(object, errs) {
		m.note(object, nodeAt(object, err.Field), "its pods will not run: %v", err)
	}
}

// reference is to a variable of kustomize's or Flux's, or to a Template's parameter.
var reference = regexp.MustCompile(`\$\([\w.-]+\)|\$\{`)

func hasVariable(value manifest.Node) bool { return reference.MatchString(value.Text()) }

// certain leaves out the faults of values that something is yet to fill in, and of the maps and lists that hold one.
func certain(object manifest.Object, errs field.ErrorList) field.ErrorList {
	open := sets.New[string]()
	object.Walk(func(path string, parent manifest.Node, key string) {
		if hasVariable(parent.Get(key)) {
			open.Insert(path, strings.TrimSuffix(path, "."+key))
		}
		for i, item := range parent.Get(key).Items() {
			if hasVariable(item) {
				open.Insert(path, fmt.Sprintf("%s[%d]", path, i))
			}
		}
	})
	return slices.DeleteFunc(errs, func(err *field.Error) bool { return open.Has(err.Field) })
}

// nodeAt returns the value at a path, or the nearest one around it that is in the file.
func nodeAt(object manifest.Object, target string) manifest.Node {
	nearest, length := object.Node, 0
	object.Walk(func(path string, parent manifest.Node, key string) {
		if strings.HasPrefix(target, path) && len(path) > length && parent.Get(key).Line() > 0 {
			nearest, length = parent.Get(key), len(path)
		}
	})
	return nearest
}
