package deploymentconfig

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"scalebridge.dev/scalebridge/pkg/apis/apps"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

// table has OpenShift's columns and no other, since scripts read the last as the triggers.
type table struct{}

func (table) ConvertToTable(ctx context.Context, object, options runtime.Object) (*metav1.Table, error) {
	converted, err := columns.ConvertToTable(ctx, object, options)
	if err != nil {
		return nil, err
	}
	age := 1 + slices.IndexFunc(columns, func(c stored.Column[*apps.DeploymentConfig]) bool { return c.Wide })
	if len(converted.ColumnDefinitions) > 0 {
		converted.ColumnDefinitions = slices.Delete(converted.ColumnDefinitions, age, age+1)
	}
	for i := range converted.Rows {
		converted.Rows[i].Cells = slices.Delete(converted.Rows[i].Cells, age, age+1)
	}
	return converted, nil
}

var columns = stored.Table[*apps.DeploymentConfig]{
	{Name: "Revision", Type: "integer", Description: "The newest revision.",
		Cell: func(c *apps.DeploymentConfig) any { return c.Status.LatestVersion }},
	{Name: "Desired", Type: "integer", Description: "The desired number of pods.",
		Cell: func(c *apps.DeploymentConfig) any { return int64(*c.Spec.Replicas) }},
	{Name: "Current", Type: "integer", Description: "The pods of the newest revision.",
		Cell: func(c *apps.DeploymentConfig) any { return int64(c.Status.UpdatedReplicas) }},
	{Name: "Triggered By", Description: "What starts a new revision.", Cell: triggers},
	{Name: "Containers", Wide: true, Description: "The names of the containers.",
		Cell: eachContainer(func(c corev1.Container) string { return c.Name })},
	{Name: "Images", Wide: true, Description: "The images of the containers.",
		Cell: eachContainer(func(c corev1.Container) string { return c.Image })},
	{Name: "Selector", Wide: true, Description: "The labels of the pods.",
		Cell: func(c *apps.DeploymentConfig) any { return labels.FormatLabels(c.Spec.Selector) }},
}

func triggers(config *apps.DeploymentConfig) any {
	var names []string
	for _, trigger := range config.Spec.Triggers {
		switch params := trigger.ImageChangeParams; {
		case trigger.Type == apps.DeploymentTriggerOnConfigChange:
			names = append(names, "config")
		case trigger.Type == apps.DeploymentTriggerOnImageChange && params.Automatic:
			names = append(names, "image("+params.From.Name+")")
		}
	}
	return strings.Join(names, ",")
}

func eachContainer(of func(corev1.Container) string) func(*apps.DeploymentConfig) any {
	return func(config *apps.DeploymentConfig) any {
		var values []string
		for _, container := range config.Spec.Template.Spec.Containers {
			values = append(values, of(container))
		}
		return strings.Join(values, ",")
	}
}
