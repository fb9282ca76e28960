package main

import (
	"strings"
	"testing"
)

// The tour has an HPA named web in the default namespace, and so has the guide's example.
func TestTheGuideLeavesTheDefaultNamespaceToTheTour(t *testing.T) {
	for line := range strings.Lines(devGuide) {
		isCommand := strings.HasPrefix(line, "  kubectl ")
		namesNamespace := strings.Contains(line, " -n ") || strings.Contains(line, " namespace ")
		if isCommand && (!namesNamespace || strings.Contains(line, " default")) {
			t.Errorf("this acts on the default namespace: %s", line)
		}
	}
}
