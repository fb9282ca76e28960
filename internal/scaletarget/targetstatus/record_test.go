package targetstatus

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"

	"scalebridge.dev/scalebridge/internal/scale/history"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

var source = scalebridgev1.CountSource{UID: "web", Field: "/scale"}

func requested(from, to int32, version string) Write {
	return Write{Source: source, Change: &scalebridgev1.ScaleChange{From: from, To: to, Reason: scalebridgev1.ScaleReasonRequested, TargetVersion: version}}
}

func entries(status scalebridgev1.ScaleTargetStatus) (lines []string) {
	for _, entry := range status.History {
		lines = append(lines, fmt.Sprintf("%d>%d %s", entry.From, entry.To, entry.Reason))
	}
	return lines
}

// Each write may be another replica's. In short runs the controller loses patience too, and takes
// what it sees for an external change.
func TestRecordsGiveTheSameStatusInWhateverOrderTheyCome(t *testing.T) {
	for seed := range uint64(5000) {
		random := rand.New(rand.NewPCG(seed, 0))
		writes, guesses := 1+random.IntN(25), 0
		if seed%2 == 0 {
			writes, guesses = 1+random.IntN(6), 4
		}
		count, version := int32(1), 95
		status := scalebridgev1.ScaleTargetStatus{Source: &source, DesiredReplicas: new(count)}
		var want []string
		var due []Write
		for len(want) < writes || len(due) > 0 {
			switch step := random.IntN(8); {
			case step < 3 && len(want) < writes:
				next := (count + 1 + random.Int32N(3)) % 4
				version += 1 + random.IntN(3)
				due = append(due, requested(count, next, strconv.Itoa(version)).madeOn(&status))
				want, count = slices.Insert(want, 0, fmt.Sprintf("%d>%d Requested", count, next)), next
			case step == 3 && guesses > 0 && *status.DesiredReplicas != count:
				guesses--
				version += random.IntN(2)
				status.History = history.Record(status.History, External("scalebridge", *status.DesiredReplicas, count, strconv.Itoa(version)))
				status.DesiredReplicas, status.LastWrittenReplicas = new(count), new(count)
			case step > 3 && len(due) > 0:
				at := random.IntN(len(due))
				due[at].recordIn(&status)
				// An update that seemed to fail is repeated.
				if step > 4 {
					due = slices.Delete(due, at, at+1)
				}
			}
		}
		if diff := cmp.Diff(want[:min(writes, history.Length)], entries(status)); diff != "" || *status.DesiredReplicas != count || *status.LastWrittenReplicas != count {
			t.Fatalf("seed %d: the count is %d, and the status has %d and %d; history (-want +got):\n%s", seed, count, *status.DesiredReplicas, *status.LastWrittenReplicas, diff)
		}
	}
}

func TestLateRecordsLeaveWhatAnExternalChangeDid(t *testing.T) {
	for _, order := range [][]int{{0, 1}, {1, 0}} {
		status := scalebridgev1.ScaleTargetStatus{Source: &source, LastWrittenReplicas: new(int32(2))}
		late := []Write{requested(2, 5, "9").madeOn(&status), requested(5, 7, "10").madeOn(&status)}
		status.History, status.DesiredReplicas = []scalebridgev1.ScaleChange{External("gitops", 2, 0, "11")}, new(int32(0))
		for _, i := range order {
			late[i].recordIn(&status)
		}
		diff := cmp.Diff([]string{"7>0 External", "5>7 Requested", "2>5 Requested"}, entries(status))
		if diff != "" || *status.DesiredReplicas != 0 || *status.LastWrittenReplicas != 7 {
			t.Errorf("%v: the count is %d, and %d would be put back, want 0 and 7; history (-want +got):\n%s", order, *status.DesiredReplicas, *status.LastWrittenReplicas, diff)
		}
	}
}

func TestAHostThatCountsItsVersionsAnewHidesNoWrite(t *testing.T) {
	var status scalebridgev1.ScaleTargetStatus
	for _, write := range []Write{requested(1, 2, "900"), requested(2, 3, "901"), requested(3, 4, "7"), requested(4, 5, "8")} {
		write.madeOn(&status).recordIn(&status)
	}
	if diff := cmp.Diff([]string{"4>5 Requested", "3>4 Requested", "2>3 Requested", "1>2 Requested"}, entries(status)); diff != "" {
		t.Errorf("history (-want +got):\n%s", diff)
	}
}
