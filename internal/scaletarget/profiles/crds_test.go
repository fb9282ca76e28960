package profiles

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	"sigs.k8s.io/yaml"

	"scalebridge.dev/scalebridge/internal/scaletarget/mapping"
)

var crds = flag.String("crds", "../../../../shared/testdata/crds", "a directory with operators' CRDs, each in <plural>.<group>.yaml")

// A sample that its CRD refuses proves nothing, and a write to a field that the CRD lacks is dropped.
func TestSamplesAndWritesFitTheOperatorsCRDs(t *testing.T) {
	if _, err := os.Stat(*crds); err != nil {
		t.Skipf("needs other projects' manifests: %v", err)
	}
	for _, profile := range builtIn(t) {
		t.Run(profile.Name, func(t *testing.T) {
			content, err := os.ReadFile(filepath.Join(*crds, resourceOf(&profile)+".yaml"))
			if os.IsNotExist(err) {
				t.Skipf("needs the operator's CRD: %v", err)
			}
			must(t, err)
			var crd apiextensionsv1.CustomResourceDefinition
			must(t, yaml.Unmarshal(content, &crd))
			if crd.Name != resourceOf(&profile) || crd.Spec.Names.Kind != profile.Spec.Kind {
				t.Fatalf("the CRD is %s, of the kind %s", crd.Name, crd.Spec.Names.Kind)
			}
			s := sampleOf(t, &profile)
			schema := schemaOf(t, &crd, s.varied(t, nil).GroupVersionKind().Version)
			checkSchema(t, "the sample", s.varied(t, nil), schema)
			for i, c := range s.Cases {
				if c.Error != "" || len(pathsOf(&profile)) == 0 {
					continue
				}
				object := s.varied(t, c.Set)
				reading, err := compile(t, mapping.OfProfile(&profile.Spec, c.Component)).Read(object, nil, c.Component)
				must(t, err)
				_, written := write(t, object, reading)
				checkSchema(t, "after the write of case "+strconv.Itoa(i), written, schema)
			}
		})
	}
}

func schemaOf(t *testing.T, crd *apiextensionsv1.CustomResourceDefinition, version string) *structuralschema.Structural {
	t.Helper()
	i := slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == version && v.Served })
	if i < 0 {
		t.Fatalf("the CRD does not serve %s", version)
	}
	var internal apiextensions.JSONSchemaProps
	must(t, apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(crd.Spec.Versions[i].Schema.OpenAPIV3Schema, &internal, nil))
	schema, err := structuralschema.NewStructural(&internal)
	must(t, err)
	return schema
}

// checkSchema leaves out the CRD's CEL rules and its defaults.
func checkSchema(t *testing.T, what string, object *unstructured.Unstructured, schema *structuralschema.Structural) {
	t.Helper()
	if unknown := pruning.PruneWithOptions(object.Object, schema, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}); len(unknown) > 0 {
		t.Errorf("%s: the CRD has no %v", what, unknown)
	}
	if result := validate.NewSchemaValidator(schema.ToKubeOpenAPI(), nil, "", strfmt.Default).Validate(object.Object); !result.IsValid() {
		t.Errorf("%s: %v", what, result.Errors)
	}
}
