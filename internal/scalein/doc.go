// Package scalein has an autoscaler's decrease take idle pods, spare busy ones, and keep zones even.
//
// A ReplicaSet removes the pods with the lowest deletion cost, as its own cache shows them when the count falls. So the
// [Step] holds a decrease, marks the pods that are to go, gives the controller manager two seconds to see that, and then
// writes the count. One such pass is a round. If too few pods are free, further rounds follow as others come free.
//
// Whichever replica of the server has answered a write settles it, and keeps all that it knows in memory. The marks
// themselves tell another replica that a round is under way, and any replica takes back those that have expired.
package scalein
