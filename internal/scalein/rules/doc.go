// Package rules decides how far a count can fall without the loss of a busy pod, and which pods are to go. It does no
// I/O, so the server and the plugin come to the same answer.
//
// Only a pod's controller removes it, so the rules follow what each controller does. A ReplicaSet or a
// ReplicationController goes by deletion costs, and so can be steered with a [Mark]. A StatefulSet goes from its highest
// ordinal down. Of any other, nothing is known.
package rules
