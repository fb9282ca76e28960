// Package guard is the rollout guard: the step of the pipeline that holds what only a rollout's extra,
// missing or starting pods explain. Its arithmetic and its state's transitions are in package rules.
//
//   - guard.go answers a write, evidence.go reads the metrics, and answers.go remembers them.
//   - settle.go keeps the state, and release.go grants what was held and has come to be needed.
//   - follow.go remembers what no write tells, and look.go acts on it: young pods, a rise that was cut short, raising unasked.
//   - unowned.go finds the pods of other workloads, and savings.go counts what was held back.
//   - store.go and records.go hold the state: in the status of the server's own kinds, or in a ConfigMap.
//   - inplace.go has the label and its exemptions.
package guard
