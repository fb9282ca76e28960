package scalegroup

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/registry/stored"
)

const none = "<none>"

var table = stored.Table[*scalebridge.ScaleGroup]{
	{Name: "Policy", Description: "How the total is split.", Cell: func(g *scalebridge.ScaleGroup) any { return string(g.Spec.Policy) }},
	{Name: "Desired", Type: "integer", Description: "The total.", Cell: func(g *scalebridge.ScaleGroup) any {
		return stored.CountCell(cmp.Or(g.Spec.Replicas, g.Status.DesiredReplicas))
	}},
	{Name: "Current", Type: "integer", Description: "The replicas that exist in all members.", Cell: func(g *scalebridge.ScaleGroup) any {
		return stored.CountCell(g.Status.Replicas)
	}},
	{Name: "Ready", Description: "The ready replicas, of the total.", Cell: func(g *scalebridge.ScaleGroup) any {
		return fmt.Sprintf("%v/%v", stored.CountCell(g.Status.ReadyReplicas), stored.CountCell(cmp.Or(g.Spec.Replicas, g.Status.DesiredReplicas)))
	}},
	{Name: "Stale", Description: "The members that cannot be read.", Cell: staleCell},
	{Name: "Status", Description: "Ready, or the conditions that need attention.", Cell: statusCell},
	{Name: "Members", Type: "integer", Wide: true, Description: "The number of members.", Cell: func(g *scalebridge.ScaleGroup) any { return int64(len(g.Spec.Members)) }},
	{Name: "Selector", Wide: true, Description: "The selector of the Scale.", Cell: func(g *scalebridge.ScaleGroup) any { return cmp.Or(g.Status.Selector, none) }},
}

func staleCell(group *scalebridge.ScaleGroup) any {
	var names []string
	for _, member := range group.Status.Members {
		if member.Stale {
			names = append(names, member.Name)
		}
	}
	return cmp.Or(strings.Join(names, ","), none)
}

func statusCell(group *scalebridge.ScaleGroup) any {
	var troubles []string
	if !meta.IsStatusConditionTrue(group.Status.Conditions, scalebridgev1.ConditionReady) {
		troubles = append(troubles, "NotReady")
	}
	for _, condition := range []string{scalebridgev1.ConditionConflict, scalebridgev1.ConditionUnsatisfiable, scalebridgev1.ConditionDegraded} {
		if meta.IsStatusConditionTrue(group.Status.Conditions, condition) {
			troubles = append(troubles, condition)
		}
	}
	return cmp.Or(strings.Join(troubles, ","), "Ready")
}
