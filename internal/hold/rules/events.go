package rules

import "time"

// The reasons of the Events that holds leave.
const (
	EventStarted = "HoldStarted"
	EventRaised  = "HoldRaised"
	EventKept    = "HoldKept"
	EventEnded   = "HoldEnded"
	EventFailed  = "HoldFailed"
)

// RepeatAfter is how long one EventKept stands for all writes that are kept back alike. An HPA asks
// at every poll, for as long as a hold lasts, and the host keeps an Event for an hour by default.
const RepeatAfter = time.Hour

// LetGo is in the message of a hold whose limits have ended.
const LetGo = "has let go"
