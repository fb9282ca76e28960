// Package hold keeps the floors and freezes of ScaleHolds.
//
// As a step of the pipeline, every replica of the server binds autoscalers' writes, from its cache of
// the holds alone. The holder of the Lease also raises counts to their floors, and writes each hold's
// status. That carries to the others what a spec cannot tell: a floor that follows another count,
// whether metrics are missing, and the limits that have just ended.
package hold
