package loop

import (
	"sync"

	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// lanes orders a work queue so that namespaces take turns, and hides the objects of a namespace
// that already has its share of Syncs running.
type lanes struct {
	share int
	// opened is signalled when there may be something to Pop.
	opened chan struct{}

	mu          sync.Mutex
	byNamespace map[string]*lane
	// turns has each open lane once.
	turns []*lane
}

type lane struct {
	waiting []cache.ObjectName
	running int
	open    bool
}

var _ workqueue.Queue[cache.ObjectName] = &lanes{}

func newLanes(share int) *lanes {
	return &lanes{share: share, opened: make(chan struct{}, 1), byNamespace: map[string]*lane{}}
}

func (q *lanes) Touch(cache.ObjectName) {}

func (q *lanes) Push(name cache.ObjectName) {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.byNamespace[name.Namespace]
	if l == nil {
		l = &lane{}
		q.byNamespace[name.Namespace] = l
	}
	l.waiting = append(l.waiting, name)
	q.offerTurn(l)
}

// Len counts the lanes that Pop could take from.
func (q *lanes) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.turns)
}

// Pop counts the object against its namespace until finish is called.
func (q *lanes) Pop() cache.ObjectName {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.turns[0]
	name := l.waiting[0]
	q.turns, l.waiting, l.open = q.turns[1:], l.waiting[1:], false
	l.running++
	q.offerTurn(l)
	return name
}

func (q *lanes) finish(name cache.ObjectName) {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.byNamespace[name.Namespace]
	l.running--
	if l.running == 0 && len(l.waiting) == 0 {
		delete(q.byNamespace, name.Namespace)
	}
	q.offerTurn(l)
}

func (q *lanes) offerTurn(l *lane) {
	if l.open || len(l.waiting) == 0 || l.running >= q.share {
		return
	}
	q.turns, l.open = append(q.turns, l), true
	select {
	case q.opened <- struct{}{}:
	default:
	}
}
