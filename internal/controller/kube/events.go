package kube

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// EventSource is the component that events name, as dashboards and alerts expect it.
const EventSource = "karpenter"

const defaultQuiet = 2 * time.Minute

// Event is one thing to say about an object.
type Event struct {
	Warning bool
	Reason  string
	Message string
	// Quiet is how long the same event is not repeated. Zero means two minutes.
	Quiet time.Duration
	// Limit, if set, drops the event when its kind comes too fast. A dropped
	// event starts no quiet period.
	Limit *rate.Limiter
}

// Events records Kubernetes events and suppresses repeats.
type Events struct {
	recorder record.EventRecorder
	clock    clock.PassiveClock

	mu         sync.Mutex
	quietUntil map[eventKey]time.Time
	nextSweep  time.Time
}

type eventKey struct {
	uid                   types.UID
	name, reason, message string
}

// NewEvents returns Events that write to recorder.
func NewEvents(recorder record.EventRecorder, clock clock.PassiveClock) *Events {
	return &Events{recorder: recorder, clock: clock, quietUntil: map[eventKey]time.Time{}}
}

// Normal records an informative event.
func (e *Events) Normal(object client.Object, reason, message string) {
	e.Record(object, Event{Reason: reason, Message: message})
}

// Warning records a warning.
func (e *Events) Warning(object client.Object, reason, message string) {
	e.Record(object, Event{Warning: true, Reason: reason, Message: message})
}

// Record records the event unless it is a repeat.
func (e *Events) Record(object client.Object, event Event) {
	if !e.admit(eventKey{object.GetUID(), object.GetName(), event.Reason, event.Message}, event) {
		return
	}
	kind := corev1.EventTypeNormal
	if event.Warning {
		kind = corev1.EventTypeWarning
	}
	e.recorder.Event(object, kind, event.Reason, event.Message)
}

// ConditionChanges records an event for each condition that has a new status.
func (e *Events) ConditionChanges(object client.Object, before, after []metav1.Condition) {
	for _, condition := range after {
		if !Transitioned(meta.FindStatusCondition(before, condition.Type), condition) {
			continue
		}
		message := condition.Type + " is now " + string(condition.Status)
		if condition.Message != "" {
			message += ": " + condition.Message
		}
		e.Normal(object, condition.Type, message)
	}
}

func (e *Events) admit(key eventKey, event Event) bool {
	now := e.clock.Now()
	e.mu.Lock()
	defer e.mu.Unlock()
	if now.After(e.nextSweep) {
		for old, until := range e.quietUntil {
			if now.After(until) {
				delete(e.quietUntil, old)
			}
		}
		e.nextSweep = now.Add(defaultQuiet)
	}
	if now.Before(e.quietUntil[key]) || event.Limit != nil && !event.Limit.AllowN(now, 1) {
		return false
	}
	if event.Quiet == 0 {
		event.Quiet = defaultQuiet
	}
	e.quietUntil[key] = now.Add(event.Quiet)
	return true
}
