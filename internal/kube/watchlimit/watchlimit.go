// Package watchlimit says when watching namespace by namespace stops paying.
package watchlimit

// Namespaces is the most in which one kind is watched separately. A watch takes about 100 KiB of
// resident memory, so beyond that one watch covers the cluster, with other people's objects.
const Namespaces = 128
