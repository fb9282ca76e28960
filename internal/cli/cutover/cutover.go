package cutover

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"scalebridge.dev/scalebridge/internal/cli/migrate"
	"scalebridge.dev/scalebridge/internal/scale/scaleclient"
)

const (
	// DefaultTimeout is the progress deadline of both kinds of workload.
	DefaultTimeout = 10 * time.Minute

	pollInterval = 500 * time.Millisecond
	// leaveTimeout bounds what is still done after an interruption.
	leaveTimeout = time.Minute
)

// Cutover is one run of the command.
type Cutover struct {
	Kube            kubernetes.Interface
	Dynamic         dynamic.Interface
	Namespace, Name string
	FieldManager    string

	To Kind
	// Step is nil to keep that of the last run, which also hands down StopFirst.
	Step *int32
	// Overlap vouches that old and new pods can run side by side, where the config suggests otherwise.
	StopFirst, Overlap bool
	// Timeout is how long to wait with no pod turning ready or leaving.
	Timeout time.Duration
	Hooks   migrate.Hooks
	// Rehearse only tells the steps. DryRun, as in a request, also has the cluster check the objects.
	Rehearse bool
	DryRun   []string

	// Say and Warn each take a line for the user.
	Say, Warn func(string)

	configAPI       schema.GroupVersion
	autoscalerKinds []autoscalerKind
	pace            pace
	// converted is the Deployment, and then the Jobs of the config's hooks.
	converted []*unstructured.Unstructured
	// seen is the latest scene that could be read.
	seen *scene
	said string
}

// final is an error that waiting will not cure.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

func isFinal(err error) bool {
	_, is := errors.AsType[final](err)
	return is || apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsNotFound(err)
}

// errTakenOver ends a run without another write, since two that pull in opposite directions could stop all pods.
var errTakenOver = errors.New("someone else has turned the cutover around")

var errDeleted = errors.New("someone has deleted the Deployment")

// Run moves the pods. On the way to a Deployment it returns the objects to commit.
func (c *Cutover) Run(ctx context.Context) ([]runtime.Object, error) {
	err := c.locate(ctx)
	if err == nil {
		c.seen, err = c.observe(ctx)
	}
	if err == nil {
		err = c.prepare(ctx, c.seen)
	}
	switch {
	case err != nil:
	case c.Rehearse:
		err = c.rehearse(ctx, c.seen)
	default:
		if err = c.drive(ctx, c.To); err != nil {
			err = c.retreat(ctx, err)
		}
	}
	if err != nil || c.To == Config {
		return nil, err
	}
	return c.manifest(c.seen), nil
}

func (c *Cutover) rehearse(ctx context.Context, s *scene) error {
	for _, step := range rehearse(s.state, c.To, c.pace) {
		c.tell(c.describe(s, step, c.To))
	}
	if c.DryRun == nil {
		return nil
	}
	// No Scale is tried: a server that ignored the dry run would stop the pods.
	return c.point(ctx, s.autoscalers, c.To)
}

// drive takes steps until the pods have arrived, or have stopped moving.
func (c *Cutover) drive(ctx context.Context, to Kind) error {
	// Only a new best is progress, so that a fight with another writer ends too.
	var mostReady, fewestLeft int32 = -1, math.MaxInt32
	deadline, ours, taken := time.Now().Add(c.Timeout), false, map[step]bool{}
	for {
		step := step{action: wait}
		s, err := c.observe(ctx)
		if err == nil {
			last, mine := c.seen.record, s.record.underWay() && s.record.To == to
			switch c.seen = s; {
			case !ours || mine || s.arrived(to):
			case s.record == nil:
				return fmt.Errorf("%w; the count was %d", errDeleted, last.Count)
			default:
				return errTakenOver
			}
			ours = mine
			if ready, left := s.of(to).ready, s.of(to.other()).pods; ready > mostReady || left < fewestLeft {
				mostReady, fewestLeft, deadline = max(ready, mostReady), min(left, fewestLeft), time.Now().Add(c.Timeout)
			}
			step = next(&s.state, to, c.pace)
			if err = c.take(ctx, s, step, to); err == nil {
				c.tell(c.describe(s, step, to))
			}
		}
		// A step that has to be taken again is being undone by someone.
		stuck := err != nil || step.action == wait || taken[step]
		taken[step] = true
		switch {
		case err == nil && step.action == done:
			return nil
		case ctx.Err() != nil:
			return errors.New("interrupted")
		case isFinal(err):
			return err
		case stuck && time.Now().After(deadline):
			return errors.Join(fmt.Errorf("no progress for %s: %s", c.Timeout, c.progress(c.seen, to)), err)
		case err != nil && !apierrors.IsConflict(err):
			c.tell("trying again: " + err.Error())
		}
		if stuck {
			select {
			case <-ctx.Done():
			case <-time.After(pollInterval):
			}
		}
	}
}

// retreat goes back to where the pods were, if it can, and says how things stand.
func (c *Cutover) retreat(ctx context.Context, cause error) error {
	if errors.Is(cause, errTakenOver) {
		return cause
	}
	if from := recordOf(&c.seen.state, c.To, c.pace).From; ctx.Err() == nil && from != c.To && !c.seen.arrived(c.To) && !errors.Is(cause, errDeleted) {
		c.tell("going back: " + cause.Error())
		// A short timeout is for the new pods. The old ones are worth waiting for.
		c.Timeout = max(c.Timeout, DefaultTimeout)
		err := c.drive(ctx, from)
		if err == nil {
			return fmt.Errorf("%w\n%s has the pods and the autoscalers, as before", cause, c.nameOf(from))
		}
		cause = fmt.Errorf("%w\ngoing back: %w", cause, err)
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	s, err := c.observe(ctx)
	if err != nil {
		return fmt.Errorf("%w\nautoscalers may still be held: run this again, or with --undo", cause)
	}
	if from := recordOf(&s.state, c.To, c.pace); slices.Contains(s.scaled, held) {
		// An HPA counts right for as long as the other workload's pods are all pending.
		started := slices.ContainsFunc(s.pods[from.From.other()], func(pod corev1.Pod) bool { return pod.Status.Phase != corev1.PodPending })
		if started || s.of(from.From).replicas < from.Count || c.point(ctx, s.autoscalers, from.From) != nil {
			cause = fmt.Errorf("%w\nnothing is autoscaled until the cutover ends: %s would count the pods of both workloads", cause, namesOf(s.autoscalers))
		}
	}
	return fmt.Errorf("%w\n%s\nrun this again to go on to the Deployment, or with --undo to go back to the config", cause, c.progress(s, Deployment))
}

func (c *Cutover) take(ctx context.Context, s *scene, step step, to Kind) error {
	leaving := s.record.underWay() && s.record.From != to
	if leaving && to == Deployment && s.revision != s.record.Revision {
		return final{fmt.Errorf("%s has begun revision %d, which the Deployment would lack; run this again when that is complete", c.nameOf(Config), s.revision)}
	}
	switch step.action {
	case hold:
		return c.point(ctx, s.autoscalers, held)
	case repoint:
		return c.point(ctx, s.autoscalers, to)
	case create:
		return c.create(ctx, step, nil)
	case note:
		patch, err := json.Marshal(map[string]any{"metadata": map[string]any{
			"resourceVersion": s.deploy.ResourceVersion, "annotations": map[string]string{recordAnnotation: step.record.String()},
		}})
		if err == nil {
			_, err = c.resourceOf(Deployment).Patch(ctx, c.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: c.FieldManager})
		}
		return err
	case raise:
		return c.scale(ctx, s, to, step.replicas)
	case lower:
		if leaving && !c.pace.StopFirst {
			if err := c.checkServices(ctx, to, labelsOf(s.pods[to.other()]), labelsOf(s.pods[to])); err != nil {
				return err
			}
		}
		return c.scale(ctx, s, to.other(), step.replicas)
	case remove:
		return c.resourceOf(Deployment).Delete(ctx, c.Name, *metav1.NewPreconditionDeleteOptions(string(s.deploy.UID)))
	}
	return nil
}

func (r record) String() string {
	encoded, _ := json.Marshal(r) // Strings and numbers always encode.
	return string(encoded)
}

func (c *Cutover) create(ctx context.Context, step step, dryRun []string) error {
	deployment := c.converted[0].DeepCopy()
	err := errors.Join(
		unstructured.SetNestedField(deployment.Object, int64(step.replicas), "spec", "replicas"),
		unstructured.SetNestedField(deployment.Object, step.record.String(), "metadata", "annotations", recordAnnotation),
	)
	if err == nil {
		_, err = c.resourceOf(Deployment).Create(ctx, deployment, metav1.CreateOptions{FieldManager: c.FieldManager, DryRun: dryRun})
	}
	if err != nil {
		return fmt.Errorf("creating %s: %w", c.nameOf(Deployment), err)
	}
	return nil
}

// scale changes a count only from the one on which the step was decided.
func (c *Cutover) scale(ctx context.Context, s *scene, kind Kind, replicas int32) error {
	scale, err := scaleclient.Get(ctx, c.resourceOf(kind), c.Name)
	if err == nil && scale.Spec.Replicas != s.of(kind).replicas {
		err = fmt.Errorf("its count has changed to %d", scale.Spec.Replicas)
	}
	if err == nil {
		scale.Spec.Replicas = replicas
		_, err = scaleclient.Update(ctx, c.resourceOf(kind), scale, metav1.UpdateOptions{FieldManager: c.FieldManager})
	}
	if err != nil {
		return fmt.Errorf("scaling %s to %d: %w", c.nameOf(kind), replicas, err)
	}
	return nil
}

func (c *Cutover) describe(s *scene, step step, to Kind) string {
	switch step.action {
	case wait:
		return c.progress(s, to)
	case hold:
		return namesOf(s.autoscalers) + " held"
	case create:
		return fmt.Sprintf("%s created at %d", c.nameOf(to), step.replicas)
	case raise:
		return fmt.Sprintf("%s scaled to %d", c.nameOf(to), step.replicas)
	case lower:
		return fmt.Sprintf("%s scaled to %d", c.nameOf(to.other()), step.replicas)
	case repoint:
		return fmt.Sprintf("%s pointed at %s", namesOf(s.autoscalers), c.nameOf(to))
	case remove:
		return c.nameOf(Deployment) + " deleted"
	}
	return ""
}

func (c *Cutover) progress(s *scene, to Kind) string {
	dest, source := s.of(to), s.of(to.other())
	text := fmt.Sprintf("%s has %d of %d ready, %s %d of %d", c.nameOf(to), dest.ready, dest.replicas, c.nameOf(to.other()), source.ready, source.replicas)
	if trouble := s.trouble(to); trouble != "" {
		text += ": " + trouble
	}
	return text
}

// tell says each line once in a row.
func (c *Cutover) tell(line string) {
	if line != "" && line != c.said {
		c.said = line
		c.Say(line)
	}
}
