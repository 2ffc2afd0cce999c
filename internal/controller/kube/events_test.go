package kube

import (
	"testing"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	clocktesting "k8s.io/utils/clock/testing"
)

func TestRepeatsAreSuppressedForAWhile(t *testing.T) {
	recorder, clock := record.NewFakeRecorder(10), clocktesting.NewFakePassiveClock(time.Now())
	events := NewEvents(recorder, clock)
	a, b := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "a"}}, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "b"}}
	limited := Event{Reason: "Limited", Limit: rate.NewLimiter(1, 1)}
	for i, step := range []struct {
		after  time.Duration
		object *corev1.Pod
		event  Event
		sent   bool
	}{
		{0, a, Event{Reason: "R"}, true},
		{time.Minute, a, Event{Reason: "R"}, false},
		{0, a, Event{Reason: "R", Message: "another"}, true},
		{0, b, Event{Reason: "R"}, true},
		{time.Minute, a, Event{Reason: "R"}, true},
		{0, a, limited, true},
		{0, b, limited, false},
		{time.Second, b, limited, true},
	} {
		clock.SetTime(clock.Now().Add(step.after))
		before := len(recorder.Events)
		events.Record(step.object, step.event)
		if sent := len(recorder.Events) > before; sent != step.sent {
			t.Errorf("step %d: sent is %t, want %t", i, sent, step.sent)
		}
	}
}
