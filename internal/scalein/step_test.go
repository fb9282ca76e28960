package scalein_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"scalebridge.dev/scalebridge/internal/hpa/hpametrics"
	"scalebridge.dev/scalebridge/internal/scalein/rules"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/test/simulator/fleet"
)

const hpaPeriod = 15 * time.Second

func TestMain(m *testing.M) {
	// The last handler pauses by the real time of the previous error, which a fake clock takes for decades.
	utilruntime.ErrorHandlers = utilruntime.ErrorHandlers[:1]
	m.Run()
}

// fixture is 10 pods, web-00 to web-09, in a labelled namespace, and one server.
type fixture struct {
	*fleet.Fleet
	t      *testing.T
	server *fleet.Server
}

func run(t *testing.T, config fleet.Config, test func(fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		config.Label, config.Replicas = scalebridgev1.LabelEnabled, 10
		f := fixture{Fleet: fleet.New(t, config), t: t}
		f.server = f.StartServer()
		test(f)
	})
}

func podName(i int) string { return fmt.Sprintf("web-%02d", i) }

func (f fixture) setBusy(busy bool, pods ...int) {
	for _, i := range pods {
		f.Annotate(podName(i), scalebridgev1.BusyAnnotation, fmt.Sprint(busy))
	}
	synctest.Wait()
}

// asks has the HPA come to the same count at each poll, for some time.
func (f fixture) asks(desired int32, period time.Duration) {
	for ; period > 0; period -= hpaPeriod {
		f.server.Poll(desired)
		time.Sleep(min(period, hpaPeriod))
	}
}

// has checks the count, and that some pods are among those that are left.
func (f fixture) has(replicas int32, pods ...int) {
	f.t.Helper()
	synctest.Wait()
	if got := f.Replicas(); got != replicas {
		f.t.Fatalf("the count is %d, want %d; the Events are %q", got, replicas, f.Events())
	}
	for _, i := range pods {
		if f.Pod(podName(i)) == nil {
			f.t.Fatalf("%s has gone; the Events are %q", podName(i), f.Events())
		}
	}
}

func (f fixture) marked() (names []string) {
	synctest.Wait()
	for _, pod := range f.Pods() {
		if _, marked := rules.MarkOn(pod); marked {
			names = append(names, pod.Name)
		}
	}
	return names
}

func (f fixture) hasNoMarks() {
	f.t.Helper()
	if marked := f.marked(); len(marked) > 0 {
		f.t.Fatalf("%q are marked", marked)
	}
}

// told checks how many Events begin with a text.
func (f fixture) told(times int, text string) {
	f.t.Helper()
	if got := slices.DeleteFunc(f.Events(), func(event string) bool { return !strings.HasPrefix(event, text) }); len(got) != times {
		f.t.Errorf("want %d Events like %q, got %q", times, text, f.Events())
	}
}

// lost checks which pods the Events say were deleted while they were busy.
func (f fixture) lost(want ...string) {
	f.t.Helper()
	var got []string
	for _, event := range f.Events() {
		if names, found := strings.CutPrefix(event, "BusyPodRemoved: these pods were deleted while they were busy: "); found {
			got = append(got, strings.Split(names, ", ")...)
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		f.t.Errorf("the Events tell of %q as lost, want %q", got, want)
	}
}

func TestADecreaseIsWrittenTwoSecondsAfterItsMarks(t *testing.T) {
	run(t, fleet.Config{}, func(f fixture) {
		f.setBusy(true, 1, 4, 7)
		f.asks(3, 1900*time.Millisecond)
		if f.has(10); len(f.marked()) != 7 {
			f.t.Errorf("%q are marked", f.marked())
		}
		time.Sleep(200 * time.Millisecond)
		f.has(3)
		f.asks(3, time.Minute)
		f.has(3, 1, 4, 7)
		f.told(1, "ScaleInApplied: safe scale-in went from 10 to 3, taking web-")
		if f.told(1, ""); f.Patches() != 7 {
			f.t.Errorf("it took %d patches", f.Patches())
		}
	})
}

func TestADecreaseGoesOnAsPodsComeFreeUntilItsTimeout(t *testing.T) {
	run(t, fleet.Config{}, func(f fixture) {
		f.setBusy(true, 0, 1, 2, 3, 4)
		f.Annotate(podName(0), scalebridgev1.BusyTimeoutAnnotation, "3h")
		f.asks(1, 4*time.Minute)
		f.has(5, 0, 1, 2, 3, 4)
		f.told(1, "ScaleInWaiting: asked for 1, kept 5: the decrease has waited since 2000-01-01T00:00:00Z for the busy pods web-00, web-01")
		f.setBusy(false, 2)
		time.Sleep(3 * time.Second)
		f.has(4, 0, 1, 3, 4)

		f.asks(1, 55*time.Minute)
		f.has(4)
		f.hasNoMarks()
		f.asks(1, 2*time.Minute)
		f.has(1, 0)
		f.told(1, "ScaleInTimedOut: the decrease to 1 has waited 1h0m0s, which is the scalebridge.dev/busy-timeout of the busy pods web-01, web-03, web-04,")
		f.lost("web-01", "web-03", "web-04")
	})
}

func TestTheTimeoutStartsAnewWithEachDecrease(t *testing.T) {
	run(t, fleet.Config{Annotations: map[string]string{scalebridgev1.BusyAnnotation: "true", scalebridgev1.BusyTimeoutAnnotation: "10m"}}, func(f fixture) {
		f.asks(5, 9*time.Minute)
		f.asks(10, hpaPeriod)
		f.asks(5, 9*time.Minute)
		f.has(10)
		f.asks(5, 65*time.Second)
		f.has(5)
		f.asks(2, 9*time.Minute)
		f.has(5)
	})
}

func TestAVictimThatTurnsBusyIsSpared(t *testing.T) {
	for victim := range 6 {
		run(t, fleet.Config{}, func(f fixture) {
			f.asks(4, time.Second)
			name := f.marked()[victim]
			f.Annotate(name, scalebridgev1.BusyAnnotation, "true")
			f.asks(4, 2*hpaPeriod)
			if f.has(4); f.Pod(name) == nil {
				f.t.Errorf("%s has gone", name)
			}
			f.hasNoMarks()
		})
	}
}

func TestMarksThatAreNotUsedAreTakenBack(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(fixture)
		want      int32
		within    time.Duration
	}{
		"the HPA asks for more":         {func(f fixture) { f.server.Poll(14); f.has(14) }, 14, 0},
		"the HPA is content":            {func(f fixture) { f.server.Poll(10) }, 10, 0},
		"a person raises the count":     {func(f fixture) { f.Scale(11) }, 11, 3 * time.Second},
		"the label is removed":          {func(f fixture) { f.Relabel("") }, 10, time.Second},
		"the server starts again":       {func(f fixture) { f.server.Stop(); f.StartServer() }, 10, 30 * time.Second},
		"the server is down for a time": {func(f fixture) { f.server.Stop(); time.Sleep(time.Hour); f.StartServer() }, 10, 0},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, fleet.Config{Annotations: map[string]string{corev1.PodDeletionCost: "-7"}}, func(f fixture) {
				if f.asks(4, time.Second); len(f.marked()) != 6 {
					f.t.Fatalf("%q are marked", f.marked())
				}
				c.meanwhile(f)
				time.Sleep(c.within)
				f.hasNoMarks()
				time.Sleep(time.Minute)
				f.has(c.want)
				for _, pod := range f.Pods() {
					if len(pod.Annotations) != 1 || pod.Annotations[corev1.PodDeletionCost] != "-7" {
						f.t.Errorf("%s has %v", pod.Name, pod.Annotations)
					}
				}
			})
		})
	}
}

func TestTwoReplicasDoNotMarkAtOnce(t *testing.T) {
	run(t, fleet.Config{}, func(f fixture) {
		servers := []*fleet.Server{f.server, f.StartServer()}
		f.setBusy(true, 0, 1, 2, 3, 4)
		for i := range 40 {
			if servers[i%2].Poll(2); i == 10 {
				if f.has(5); f.Patches() != 5 {
					f.t.Errorf("it took %d patches", f.Patches())
				}
				f.setBusy(false, 1, 3)
			}
			time.Sleep(700 * time.Millisecond)
		}
		f.has(3, 0, 2, 4)
		f.hasNoMarks()
	})
}

func TestAReplicaLeavesADecreaseToTheOneThatAnsweredLast(t *testing.T) {
	run(t, fleet.Config{Annotations: map[string]string{scalebridgev1.BusyAnnotation: "true"}}, func(f fixture) {
		f.asks(2, hpaPeriod)
		// There, an earlier step may have held the write.
		other := f.StartServer()
		other.Stop()
		other.Poll(2)
		f.setBusy(false, 0)
		time.Sleep(10 * time.Second)
		f.has(10)
		f.asks(2, 3*time.Second)
		f.has(9)
	})
}

func TestAWriteThatNoHPAStandsBehindMarksNothing(t *testing.T) {
	run(t, fleet.Config{}, func(f fixture) {
		f.server.Poll(10)
		f.server.Write(fleet.HPAUser, 2)
		time.Sleep(time.Minute)
		if f.has(10); f.Patches() > 0 || len(f.Events()) > 0 {
			f.t.Errorf("it left %d patches, and the Events %q", f.Patches(), f.Events())
		}
	})
}

func threePodsIn(seconds int32) fleet.Config {
	return fleet.Config{HPA: autoscalingv2.HorizontalPodAutoscalerSpec{Behavior: &autoscalingv2.HorizontalPodAutoscalerBehavior{
		ScaleDown: &autoscalingv2.HPAScalingRules{Policies: []autoscalingv2.HPAScalingPolicy{{Type: autoscalingv2.PodsScalingPolicy, Value: 3, PeriodSeconds: seconds}}},
	}}}
}

func TestADecreaseKeepsThePaceOfTheHPAsPolicies(t *testing.T) {
	run(t, threePodsIn(15), func(f fixture) {
		for _, want := range []int32{7, 4, 1} {
			f.asks(want, 2100*time.Millisecond)
			f.has(want)
			time.Sleep(hpaPeriod - 2100*time.Millisecond)
		}
	})
}

func TestADecreaseThatCameLateDoesNotCrowdTheNext(t *testing.T) {
	run(t, threePodsIn(60), func(f fixture) {
		f.setBusy(true, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9)
		f.asks(7, hpaPeriod)
		for range 2 {
			f.server.PollLimited()
			time.Sleep(hpaPeriod)
		}
		f.server.PollLimited()
		f.setBusy(false, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9)
		time.Sleep(hpaPeriod)
		f.has(7)
		// That was written from 47 s on.
		f.asks(4, hpaPeriod)
		f.server.PollLimited()
		time.Sleep(29 * time.Second)
		f.has(7)
		f.hasNoMarks()
		time.Sleep(12 * time.Second)
		f.has(4)
	})
}

func TestAMarkThatFailsLetsTheDecreaseThrough(t *testing.T) {
	for cause, faults := range map[string]fleet.Faults{
		"the ValidatingAdmissionPolicy scalebridge-scale-in is not in force": {NoPolicy: true},
		"marking pod web-": {Patch: errors.New("a webhook has denied the request")},
	} {
		run(t, fleet.Config{}, func(f fixture) {
			f.Break(faults)
			f.setBusy(true, 0, 1, 2)
			f.asks(2, time.Second)
			f.has(2)
			f.told(1, "ScaleInUnprotected: safe scale-in went from 10 to 2 without choosing the pods: "+cause)
			gone := slices.DeleteFunc([]string{"web-00", "web-01", "web-02"}, func(name string) bool { return f.Pod(name) != nil })
			if f.lost(gone...); faults.NoPolicy && f.Patches() > 0 {
				f.t.Errorf("it patched %d pods with no policy in force", f.Patches())
			}
		})
	}
}

func TestWithoutTheRightToTheScaleTheHPAsWriteLowersTheCount(t *testing.T) {
	refusal := apierrors.NewForbidden(corev1.Resource("scale"), fleet.Name, errors.New("no rule"))
	run(t, fleet.Config{}, func(f fixture) {
		f.Break(fleet.Faults{Get: refusal, Write: refusal})
		f.setBusy(true, 0)
		f.asks(2, time.Minute)
		f.has(10)
		f.setBusy(false, 0)
		f.server.Poll(2)
		f.has(2)
		f.server.Poll(1)
		f.has(1)
		if f.told(1, "ScaleInFailed"); f.Patches() > 0 {
			f.t.Errorf("it patched %d pods that only a request had named", f.Patches())
		}
	})
	run(t, fleet.Config{}, func(f fixture) {
		f.Break(fleet.Faults{Write: refusal})
		f.setBusy(true, 0, 1, 2)
		f.asks(2, 4*hpaPeriod)
		f.has(3, 0, 1, 2)
		f.told(1, "ScaleInFailed")
	})
}

func TestAnExemptWorkloadIsScaledAsOnAStockCluster(t *testing.T) {
	run(t, fleet.Config{Annotations: map[string]string{scalebridgev1.BusyAnnotation: "true"}}, func(f fixture) {
		f.AnnotateDeployment(scalebridgev1.ScaleInLabel, scalebridgev1.LabelDisabled)
		f.asks(2, time.Second)
		if f.has(2); f.Patches() > 0 {
			f.t.Errorf("it patched %d pods", f.Patches())
		}
		f.server.Write(fleet.KEDAUser, 0)
		f.has(0)
		f.told(1, "")
	})
}

func TestKEDAPutsAWorkloadToSleepOnlyOnceNoPodIsBusy(t *testing.T) {
	var usage atomic.Int64
	config := fleet.Config{Annotations: map[string]string{scalebridgev1.BusyAboveAnnotation: "cpu=100m"}}
	config.Read = func(autoscalingv2.MetricSpec) hpametrics.Reading {
		reading := hpametrics.Reading{Pods: map[string]int64{}}
		for i := range 10 {
			reading.Pods[podName(i)] = usage.Load()
		}
		return reading
	}
	for _, timesOut := range []bool{false, true} {
		run(t, config, func(f fixture) {
			usage.Store(101)
			// That is a pause.
			f.server.Write(fleet.KEDAUser, 2)
			for range 110 {
				time.Sleep(30 * time.Second)
				f.server.Write(fleet.KEDAUser, 0)
				f.has(2)
			}
			if !timesOut {
				usage.Store(100)
			}
			for writes := 0; f.Replicas() > 0; writes++ {
				if !timesOut && writes > 0 || writes > 11 {
					f.t.Fatalf("the workload is awake after %d more writes", writes)
				}
				time.Sleep(30 * time.Second)
				f.server.Write(fleet.KEDAUser, 0)
			}
			if f.Patches() > 0 {
				f.t.Errorf("it patched %d pods", f.Patches())
			}
		})
	}
}

func TestARoundThatGoesByThresholdsFollowsAScrape(t *testing.T) {
	for name, c := range map[string]struct {
		sampled func(start time.Time) time.Time
		takes   time.Duration
	}{
		"samples of this moment": {func(time.Time) time.Time { return time.Now() }, 2 * time.Second},
		"samples with no time":   {func(time.Time) time.Time { return time.Time{} }, 2 * time.Second},
		"a steady lag":           {func(time.Time) time.Time { return time.Now().Add(-time.Minute) }, 3 * time.Second},
		"a scrape in 12 seconds": {func(start time.Time) time.Time {
			return start.Add(time.Since(start).Truncate(12*time.Second) - 10*time.Second)
		}, 14 * time.Second},
		"samples that never move": {func(start time.Time) time.Time { return start.Add(-time.Minute) }, 182 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			var start time.Time
			config := fleet.Config{Annotations: map[string]string{scalebridgev1.BusyAboveAnnotation: "jobs=0"}}
			config.Read = func(autoscalingv2.MetricSpec) hpametrics.Reading {
				return hpametrics.Reading{Pods: map[string]int64{"web-03": 0}, Ends: map[string]time.Time{"web-03": c.sampled(start)}}
			}
			run(t, config, func(f fixture) {
				start = time.Now()
				f.asks(9, c.takes-100*time.Millisecond)
				f.has(10)
				time.Sleep(200 * time.Millisecond)
				f.has(9)
			})
		})
	}
}

func TestObserveOnlyTellsWhatItWouldHaveDone(t *testing.T) {
	run(t, fleet.Config{}, func(f fixture) {
		f.Relabel(scalebridgev1.LabelObserve)
		f.setBusy(true, 0, 1, 2, 3, 4, 5, 6, 7, 8)
		f.Annotate(podName(9), scalebridgev1.BusyAnnotation, "yes")
		f.server.Poll(2)
		f.has(2)
		f.told(1, "ScaleInObserved: asked for 2, and safe scale-in would have left 9 of 10, taking web-09, and sparing the busy pods web-00, ")
		f.told(1, `BusyPodAnnotationInvalid: on pod web-09, the annotation scalebridge.dev/busy is "yes", and is ignored`)
		if time.Sleep(time.Minute); f.Patches() > 0 {
			f.t.Errorf("it patched %d pods", f.Patches())
		}
	})
}
