// Package condition reads and writes status conditions, and derives Ready from
// the conditions that an object names as its inputs.
package condition

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Ready summarises an object's inputs. It is derived, never set directly.
const Ready = "Ready"

// Reasons that this package writes.
const (
	ReasonAwaitingReconciliation = "AwaitingReconciliation"
	ReasonUnhealthyDependents    = "UnhealthyDependents"
	ReasonReconcilingDependents  = "ReconcilingDependents"
)

// maxMessageBytes keeps a long error from making the whole status unwritable.
const maxMessageBytes = 32768

// Object is a resource with conditions.
type Object interface {
	GetGeneration() int64
	GetCreationTimestamp() metav1.Time
	GetDeletionTimestamp() *metav1.Time
	GetConditions() []metav1.Condition
	SetConditions([]metav1.Condition)
	// ReadyInputs names the conditions that Ready follows. A kind with none has no Ready.
	ReadyInputs() []string
}

// Get returns a copy of the condition, or nil if the object does not have it.
func Get(object Object, conditionType string) *metav1.Condition {
	if found, has := find(object, conditionType); has {
		return &found
	}
	return nil
}

// finder is an Object whose GetConditions has to copy them all.
type finder interface {
	FindCondition(conditionType string) (metav1.Condition, bool)
}

func find(object Object, conditionType string) (metav1.Condition, bool) {
	if direct, ok := object.(finder); ok {
		return direct.FindCondition(conditionType)
	}
	conditions := object.GetConditions()
	if i := indexOf(conditions, conditionType); i >= 0 {
		return conditions[i], true
	}
	return metav1.Condition{}, false
}

// IsTrue reports whether the condition is True, at whatever generation.
func IsTrue(object Object, conditionType string) bool {
	found, _ := find(object, conditionType)
	return found.Status == metav1.ConditionTrue
}

// IsFalse reports whether the condition is False, at whatever generation.
func IsFalse(object Object, conditionType string) bool {
	found, _ := find(object, conditionType)
	return found.Status == metav1.ConditionFalse
}

// IsCurrent reports whether the condition was judged at the object's present generation.
func IsCurrent(object Object, conditionType string) bool {
	found := Get(object, conditionType)
	return found != nil && found.ObservedGeneration == object.GetGeneration()
}

// SetTrue makes the condition True, with its type as the reason.
// Like every writer here, it reports whether the object changed.
func SetTrue(object Object, conditionType string, now time.Time) bool {
	return Set(object, conditionType, metav1.ConditionTrue, conditionType, "", now)
}

// SetFalse makes the condition False.
func SetFalse(object Object, conditionType, reason, message string, now time.Time) bool {
	return Set(object, conditionType, metav1.ConditionFalse, reason, message, now)
}

// SetUnknown makes the condition Unknown.
func SetUnknown(object Object, conditionType, reason, message string, now time.Time) bool {
	return Set(object, conditionType, metav1.ConditionUnknown, reason, message, now)
}

// Set writes the condition at the object's generation and brings Ready up to
// date. The transition time moves only when the status does.
func Set(object Object, conditionType string, status metav1.ConditionStatus, reason, message string, now time.Time) bool {
	if len(message) > maxMessageBytes {
		message = strings.ToValidUTF8(message[:maxMessageBytes], "")
	}
	return edit(object, now, func(conditions []metav1.Condition) []metav1.Condition {
		return put(conditions, metav1.Condition{
			Type:               conditionType,
			Status:             status,
			Reason:             reason,
			Message:            message,
			ObservedGeneration: object.GetGeneration(),
			LastTransitionTime: metav1.NewTime(now),
		})
	})
}

// Clear removes the condition. An input of Ready goes back to Unknown instead.
func Clear(object Object, conditionType string, now time.Time) bool {
	return edit(object, now, func(conditions []metav1.Condition) []metav1.Condition {
		return slices.DeleteFunc(conditions, func(c metav1.Condition) bool { return c.Type == conditionType })
	})
}

// Initialize adds Ready and those of its inputs that are missing, as Unknown
// since the object's creation. The writers do this themselves.
func Initialize(object Object) bool {
	inputs := object.ReadyInputs()
	if len(inputs) == 0 {
		return false
	}
	conditions := slices.Clone(object.GetConditions())
	before := len(conditions)
	for _, conditionType := range slices.Concat(inputs, []string{Ready}) {
		if indexOf(conditions, conditionType) < 0 {
			conditions = append(conditions, metav1.Condition{
				Type:               conditionType,
				Status:             metav1.ConditionUnknown,
				Reason:             ReasonAwaitingReconciliation,
				Message:            "not evaluated yet",
				ObservedGeneration: object.GetGeneration(),
				LastTransitionTime: object.GetCreationTimestamp(),
			})
		}
	}
	object.SetConditions(conditions)
	return len(conditions) > before
}

// edit applies change to a copy of the list, so that a shallow copy of a cached
// object never writes through to the cache.
func edit(object Object, now time.Time, change func([]metav1.Condition) []metav1.Condition) bool {
	before := object.GetConditions()
	object.SetConditions(change(slices.Clone(before)))
	Initialize(object)

	conditions := object.GetConditions()
	if object.GetDeletionTimestamp() != nil {
		// Deletion raises the generation without changing the spec, so earlier verdicts stand.
		for i := range conditions {
			conditions[i].ObservedGeneration = object.GetGeneration()
		}
	}
	if inputs := object.ReadyInputs(); len(inputs) > 0 {
		conditions = put(conditions, summarize(conditions, inputs, object.GetGeneration(), now))
	}
	object.SetConditions(conditions)
	return !slices.Equal(before, conditions)
}

// put keeps the list in order of transition, which orders transitions that
// share a timestamp: stored times have only whole seconds.
func put(conditions []metav1.Condition, next metav1.Condition) []metav1.Condition {
	i := indexOf(conditions, next.Type)
	switch {
	case i < 0:
		return append(conditions, next)
	case conditions[i].Status != next.Status:
		return append(slices.Delete(conditions, i, i+1), next)
	default:
		next.LastTransitionTime = conditions[i].LastTransitionTime
		conditions[i] = next
		return conditions
	}
}

// summarize derives Ready. Its message lists the inputs at fault, newest first.
func summarize(conditions []metav1.Condition, inputs []string, generation int64, now time.Time) metav1.Condition {
	ready := metav1.Condition{
		Type:               Ready,
		Status:             metav1.ConditionTrue,
		Reason:             Ready,
		ObservedGeneration: generation,
		LastTransitionTime: metav1.NewTime(now),
	}
	var offenders []metav1.Condition
	for _, c := range slices.Backward(conditions) {
		current := c.ObservedGeneration == generation
		if !slices.Contains(inputs, c.Type) || current && c.Status == metav1.ConditionTrue {
			continue
		}
		offenders = append(offenders, c)
		switch {
		case current && c.Status == metav1.ConditionFalse:
			ready.Status, ready.Reason = metav1.ConditionFalse, ReasonUnhealthyDependents
		case ready.Status == metav1.ConditionTrue:
			ready.Status, ready.Reason = metav1.ConditionUnknown, ReasonReconcilingDependents
		}
	}
	ready.Message = describe(offenders)
	return ready
}

func describe(conditions []metav1.Condition) string {
	slices.SortStableFunc(conditions, func(a, b metav1.Condition) int {
		return b.LastTransitionTime.Compare(a.LastTransitionTime.Time)
	})
	parts := make([]string, len(conditions))
	for i, c := range conditions {
		parts[i] = c.Type + "=" + string(c.Status)
	}
	return strings.Join(parts, ", ")
}

func indexOf(conditions []metav1.Condition, conditionType string) int {
	return slices.IndexFunc(conditions, func(c metav1.Condition) bool { return c.Type == conditionType })
}
