package cli

import (
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericiooptions"
)

func TestHoldRefusesBadFlagsBeforeItConnects(t *testing.T) {
	for line, want := range map[string]string{
		"hpa/web":                                            "--at-least COUNT, or --freeze",
		"hpa/web --at-least 0":                               "--at-least must be 1 or more",
		"hpa/web --freeze increases":                         "--freeze must be decreases or all",
		"--at-least 3":                                       "name its HPA",
		"deployment/web --at-least 3":                        "write hpa/NAME",
		"--freeze all --for 0s":                              "not in the future",
		"--freeze all --for 2":                               "missing unit",
		"--freeze all --until 2020-01-01T00:00:00Z":          "not in the future",
		"--freeze all --until tomorrow":                      "such as 2030-01-02T06:00:00Z",
		"--freeze all --for 1h --until 2999-01-01T00:00:00Z": "[for until]",
	} {
		streams, _, _, stderr := genericiooptions.NewTestIOStreams()
		code := Run(t.Context(), append([]string{"kubectl-scalebridge", "--kubeconfig=/dev/null", "hold"}, strings.Fields(line)...), streams)
		if code != exitFailure || !strings.Contains(stderr.String(), want) {
			t.Errorf("hold %s: got %d and %q, want %q", line, code, stderr, want)
		}
	}
}
