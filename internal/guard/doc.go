// Package guard is the rollout guard's whole life in a server. The rules are in package rules.
//
// [Guard] answers a write: it gathers the pods, the HPAs and their metrics, and makes the decision
// known. [Controller] keeps what has to outlast a write and a restart: the window and the condition.
package guard
