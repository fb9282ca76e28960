package targets

// Problem says why a ScaleTarget has no Scale.
//
// Deprecated: use NotReadyError.
type Problem = NotReadyError

// AsProblem returns the NotReadyError in err.
//
// Deprecated: use AsNotReady.
func AsProblem(err error) *NotReadyError { return AsNotReady(err) }

// EndsUnannounced reports whether only another try will tell that the error has ended.
//
// Deprecated: use NeedsRequeue.
func (e *NotReadyError) EndsUnannounced() bool { return e.NeedsRequeue() }
