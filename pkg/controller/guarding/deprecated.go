// Package guarding forwards to the guard's new home.
//
// Deprecated: the server wires the guard itself; see package apiserver.
package guarding

import (
	"errors"
	"time"

	"scalebridge.dev/scalebridge/internal/guarding"
	"scalebridge.dev/scalebridge/internal/targetstatus"
	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
	"scalebridge.dev/scalebridge/pkg/autoscalers"
	"scalebridge.dev/scalebridge/pkg/generated/clientset/versioned"
	"scalebridge.dev/scalebridge/pkg/generated/informers/externalversions"
	"scalebridge.dev/scalebridge/pkg/pods"
)

type (
	// Controller keeps the guard's part of the status of every kind.
	Controller = guarding.Controller
	// Review is what the guard made of one write.
	Review = guarding.Review
)

// Config is what a Controller works with.
type Config struct {
	DefaultMode scalebridgev1.RolloutGuardMode
	Window      time.Duration
	Client      versioned.Interface
	Informers   externalversions.SharedInformerFactory
	Pods        *pods.Cache
	Autoscalers *autoscalers.Index
}

// New returns a Controller. Call it before the informers start.
func New(config Config) (*Controller, error) {
	c := guarding.NewController(&guarding.Guard{DefaultMode: config.DefaultMode, Window: config.Window, Pods: config.Pods, Autoscalers: config.Autoscalers})
	ours := config.Informers.Scalebridge().V1()
	return c, errors.Join(
		c.Watch(guarding.DeploymentConfigs(config.Informers.Apps().V1().DeploymentConfigs(), config.Client.AppsV1())),
		c.Watch(guarding.ScaleTargets(ours.ScaleTargets(), targetstatus.Through(config.Client.ScalebridgeV1()))),
		c.Watch(guarding.ScaleGroups(ours.ScaleGroups(), config.Client.ScalebridgeV1())),
	)
}
