// Package keepcount keeps a write to a workload from resetting a count that an autoscaler sets.
//
// As a webhook it puts the live count into the incoming object, so that no watcher ever sees
// another, and notes in an annotation what the write asked for. A request is only a claim, which
// anyone can make, so it is answered from memory. Events and the server's own writes rest on the
// annotation as the host has stored it.
//
//	rules.go               whether a count is kept, and when it is given back
//	counts.go, writer.go   what the rules need to know of the HPAs, and of the write
//	review.go, traces      the answer, and the annotation
//	confirm.go             Events and metrics, once the host shows the write
//	giveback.go, ledger.go the count that was asked for, once no HPA is left
package keepcount
