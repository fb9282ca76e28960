package fleet

import (
	"context"
	"errors"
	"testing/synctest"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"

	"scalebridge.dev/scalebridge/internal/hpa/autoscalers"
	"scalebridge.dev/scalebridge/internal/hpa/behavior"
	"scalebridge.dev/scalebridge/internal/hpa/events"
	"scalebridge.dev/scalebridge/internal/kube/pods"
	"scalebridge.dev/scalebridge/internal/scale/pipeline"
	"scalebridge.dev/scalebridge/internal/scale/subject"
	"scalebridge.dev/scalebridge/internal/scalein"
)

// The users who write the count.
const (
	HPAUser  = "hpa"
	KEDAUser = "system:serviceaccount:keda:keda-operator"
)

// A Server is one replica, with the real step, the HPA's policies, the pipeline and its reconciler.
type Server struct {
	fleet    *Fleet
	pipeline pipeline.Pipeline
	// Stop ends it at once, as a crash would.
	Stop context.CancelFunc
}

// StartServer returns once its caches have synced.
func (f *Fleet) StartServer() *Server {
	ctx, stop := context.WithCancel(f.t.Context())
	n, factory := network{Fleet: f}, informers.NewSharedInformerFactory(f.host, 0)
	reconciler := pipeline.NewReconciler(n)
	config := scalein.Config{Namespaces: factory.Core().V1().Namespaces().Lister(), Metrics: n, Workloads: n, ZoneOf: ZoneOf, Enqueue: reconciler.Enqueue}
	var errs [5]error
	config.Pods, errs[0] = pods.NewCache(factory.Core().V1().Pods())
	config.Autoscalers, errs[1] = autoscalers.NewIndex(factory.Autoscaling().V2().HorizontalPodAutoscalers(), nil)
	config.Events, config.Marks = events.NewReporter(n, config.Autoscalers), scalein.NewMarks(f.host.CoreV1(), n, config.Pods)
	policies := pipeline.Behavior{Autoscalers: config.Autoscalers, Events: config.Events, Recall: func(*subject.Subject) {}}
	policies.Users, errs[2] = events.NewUsers(config.Autoscalers, config.Events, []string{HPAUser, KEDAUser})
	policies.Ledger, errs[3] = behavior.NewLedger(config.Autoscalers)
	config.Policies = policies
	var step *scalein.Step
	step, errs[4] = scalein.New(config)
	f.must(errors.Join(errs[:]...))

	s := &Server{fleet: f, pipeline: pipeline.Pipeline{Steps: []pipeline.Step{step, policies}, Events: config.Events}, Stop: stop}
	factory.Start(ctx.Done())
	synctest.Wait()
	go reconciler.Run(ctx, s.pipeline)
	go config.Marks.Run(ctx)
	synctest.Wait()
	return s
}

// Poll is a turn of the HPA that comes to a count. If that is another, this replica answers the write.
func (s *Server) Poll(desired int32) { s.poll(desired, "DesiredWithinRange") }

// PollLimited is one in which its scaleDown policies allow no decrease.
func (s *Server) PollLimited() { s.poll(s.fleet.Replicas(), "ScaleDownLimit") }

func (s *Server) poll(desired int32, limited string) {
	f, commit, able := s.fleet, func() {}, "ReadyForNewScale"
	f.hpa = f.hpa.DeepCopy()
	status := &f.hpa.Status
	if status.CurrentReplicas, status.DesiredReplicas = f.Replicas(), desired; desired != status.CurrentReplicas {
		commit, able, status.LastScaleTime = s.write(HPAUser, desired), "SucceededRescale", new(metav1.Now().Rfc3339Copy())
	}
	status.Conditions = []autoscalingv2.HorizontalPodAutoscalerCondition{
		{Type: autoscalingv2.AbleToScale, Status: corev1.ConditionTrue, Reason: able},
		{Type: autoscalingv2.ScalingActive, Status: corev1.ConditionTrue}, {Type: autoscalingv2.ScalingLimited, Reason: limited},
	}
	f.must(f.host.Tracker().Update(hpasResource, f.hpa, Namespace))
	synctest.Wait()
	commit()
	synctest.Wait()
}

// Write is one that no HPA's status tells of.
func (s *Server) Write(user string, replicas int32) {
	s.write(user, replicas)()
	synctest.Wait()
}

func (s *Server) write(user string, replicas int32) (commit func()) {
	synctest.Wait()
	ctx := s.fleet.t.Context()
	decision := s.pipeline.Decide(ctx, pipeline.Write{Subject: s.fleet.subject(), User: user, Requested: replicas, AtOnce: true})
	s.fleet.Scale(decision.Replicas)
	return func() {
		if decision.Commit != nil {
			decision.Commit(ctx, decision.Replicas)
		}
	}
}
