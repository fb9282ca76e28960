package cli

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"scalebridge.dev/scalebridge/internal/cli/gather"
	"scalebridge.dev/scalebridge/internal/cli/timeline"
)

func TestOnlyATerminalGetsTheChartAndNoEventSteersIt(t *testing.T) {
	now := time.Date(2026, 1, 2, 0, 10, 0, 0, time.UTC)
	entries := []timeline.Entry{
		{Time: metav1.NewTime(now.Add(-20 * time.Minute)), Type: timeline.Stored, From: new(int32(2)), To: new(int32(6))},
		{Time: metav1.NewTime(now.Add(-time.Minute)), Type: timeline.Note, Reason: "Odd", Message: "a\x1b[2J\nb"},
	}
	p := past{Replicas: new(int32(6)), Since: metav1.NewTime(now.Add(-time.Hour)), Entries: entries, Sources: []gather.Reach{{Name: "Events", Error: "forbidden"}}}
	for _, columns := range []int{0, 5, 80} {
		var out strings.Builder
		if err := p.print(&out, entries, now, columns); err != nil {
			t.Fatal(err)
		}
		text := strings.Join(strings.Fields(out.String()), " ")
		for _, want := range []string{"2026-01-01 23:50:00 2 -> 6 not on record", "00:09:00 Odd: a [2J b", "Events: could not look: forbidden"} {
			if !strings.Contains(text, want) || strings.Contains(text, "█") != (columns == 80) {
				t.Errorf("with %d columns, want %q in:\n%s", columns, want, &out)
			}
		}
	}
}

func TestTimelineSaysWhatIsWrongWithItsArguments(t *testing.T) {
	for args, want := range map[string]string{"": "name the HPA", "deployment/web": "write hpa/NAME", "web --since=-1h": "above 0", "web --since=1d": "--since"} {
		if code, _, stderr := run(t, "", strings.Fields("timeline "+args)...); code != exitFailure || !strings.Contains(stderr, want) {
			t.Errorf("%q: want %q, got %d: %s", args, want, code, stderr)
		}
	}
}
