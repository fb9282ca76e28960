package registrytest

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/pkg/apis/scalebridge"
)

// ScaleTarget returns one that passes a Widget's Scale through.
func ScaleTarget(widget string) *scalebridge.ScaleTarget {
	return &scalebridge.ScaleTarget{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: Name},
		Spec:       scalebridge.ScaleTargetSpec{TargetRef: Widget(widget), ScaleDown: scalebridge.ScaleDownAllow, ExternalChanges: scalebridge.ExternalChangesAccept},
	}
}

// History spells each change like "author 2>3 Requested".
func History(changes []scalebridge.ScaleChange) []string {
	var lines []string
	for _, change := range changes {
		lines = append(lines, fmt.Sprintf("%s %d>%d %s", change.User, change.From, change.To, change.Reason))
	}
	return lines
}
