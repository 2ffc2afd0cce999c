package condition_test

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	autoscalingv1beta1 "github.com/dovetail/dovetail/api/autoscaling/v1beta1"
	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	"github.com/dovetail/dovetail/api/condition"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
)

var (
	created = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	now     = created.Add(time.Hour)
	meta    = metav1.ObjectMeta{Generation: 1, CreationTimestamp: metav1.NewTime(created)}
)

func allTrue[T condition.Object](object T) T {
	for _, input := range object.ReadyInputs() {
		condition.SetTrue(object, input, now)
	}
	return object
}

func wantReady(t *testing.T, object condition.Object, status metav1.ConditionStatus, reason, message string) {
	t.Helper()
	if got := condition.Get(object, condition.Ready); got == nil || got.Status != status || got.Reason != reason || got.Message != message {
		t.Errorf("Ready = %+v, want %s, %s, %q", got, status, reason, message)
	}
}

func TestInitialize(t *testing.T) {
	claim := &karpv1.NodeClaim{ObjectMeta: meta}
	if !condition.Initialize(claim) || condition.Initialize(claim) {
		t.Error("want a change from the first call only")
	}
	for _, name := range append(claim.ReadyInputs(), condition.Ready) {
		got := condition.Get(claim, name)
		if got.Status != metav1.ConditionUnknown || got.Reason != "AwaitingReconciliation" || !got.LastTransitionTime.Time.Equal(created) {
			t.Errorf("%s starts as %+v", name, got)
		}
	}
}

func TestReadyFollowsItsInputs(t *testing.T) {
	claim := &karpv1.NodeClaim{ObjectMeta: meta}
	condition.SetTrue(claim, karpv1.ConditionLaunched, now)
	wantReady(t, claim, metav1.ConditionUnknown, "ReconcilingDependents", "Initialized=Unknown, Registered=Unknown")

	condition.SetFalse(claim, karpv1.ConditionRegistered, karpv1.ReasonMultipleNodesFound, "two", now)
	wantReady(t, claim, metav1.ConditionFalse, "UnhealthyDependents", "Registered=False, Initialized=Unknown")

	allTrue(claim)
	condition.SetFalse(claim, karpv1.ConditionConsistentStateFound, karpv1.ReasonConsistencyCheckFailed, "", now)
	wantReady(t, claim, metav1.ConditionTrue, "Ready", "")

	condition.Clear(claim, karpv1.ConditionLaunched, now)
	wantReady(t, claim, metav1.ConditionUnknown, "ReconcilingDependents", "Launched=Unknown")
}

func TestMessageListsTheNewestTransitionFirst(t *testing.T) {
	class := allTrue(&awsv1.EC2NodeClass{ObjectMeta: meta})
	condition.SetFalse(class, awsv1.ConditionAMIsReady, awsv1.ReasonAMINotFound, "", now)
	condition.SetFalse(class, awsv1.ConditionValidationSucceeded, awsv1.ReasonDependenciesNotReady, "", now)
	condition.SetFalse(class, awsv1.ConditionAMIsReady, awsv1.ReasonUnsupportedAlias, "", now.Add(time.Minute))
	wantReady(t, class, metav1.ConditionFalse, "UnhealthyDependents", "ValidationSucceeded=False, AMIsReady=False")
}

func TestVerdictsOfAnOlderGenerationDoNotCount(t *testing.T) {
	pool := allTrue(&karpv1.NodePool{ObjectMeta: meta})
	condition.SetFalse(pool, karpv1.ConditionNodeClassReady, karpv1.ReasonNodeClassNotFound, "", now)
	pool.Generation++
	if condition.IsCurrent(pool, condition.Ready) {
		t.Error("Ready is current right after an edit")
	}
	condition.SetTrue(pool, karpv1.ConditionValidationSucceeded, now)
	wantReady(t, pool, metav1.ConditionUnknown, "ReconcilingDependents", "NodeClassReady=False")
}

func TestDeletionKeepsReady(t *testing.T) {
	claim := allTrue(&karpv1.NodeClaim{ObjectMeta: meta})
	claim.Generation++
	claim.DeletionTimestamp = new(metav1.NewTime(now))
	condition.SetUnknown(claim, karpv1.ConditionDrained, karpv1.ReasonDraining, "", now)
	wantReady(t, claim, metav1.ConditionTrue, "Ready", "")
}

func TestRepeatingAVerdictChangesNothing(t *testing.T) {
	pool := allTrue(&karpv1.NodePool{ObjectMeta: meta})
	later := now.Add(time.Hour)
	if condition.SetTrue(pool, karpv1.ConditionNodeClassReady, later) || condition.Clear(pool, karpv1.ConditionNodeRegistrationHealthy, later) {
		t.Error("reported a change")
	}
	if got := condition.Get(pool, karpv1.ConditionNodeClassReady).LastTransitionTime; !got.Time.Equal(now) {
		t.Errorf("transition time moved to %v", got)
	}
}

func TestWritingToAShallowCopyLeavesTheOriginal(t *testing.T) {
	cached := allTrue(&karpv1.NodePool{ObjectMeta: meta})
	shallow := *cached
	condition.SetFalse(&shallow, karpv1.ConditionNodeClassReady, karpv1.ReasonNodeClassNotFound, "", now)
	if !condition.IsFalse(&shallow, condition.Ready) || !condition.IsTrue(cached, condition.Ready) {
		t.Errorf("copy %v, original %v", shallow.Status.Conditions, cached.Status.Conditions)
	}
}

func TestReservationsCountOnlyWhilePresent(t *testing.T) {
	class := allTrue(&awsv1.EC2NodeClass{ObjectMeta: meta})
	condition.SetUnknown(class, awsv1.ConditionCapacityReservationsReady, "Waiting", "", now)
	wantReady(t, class, metav1.ConditionUnknown, "ReconcilingDependents", "CapacityReservationsReady=Unknown")
	condition.Clear(class, awsv1.ConditionCapacityReservationsReady, now)
	wantReady(t, class, metav1.ConditionTrue, "Ready", "")
}

func TestBufferHasNoReady(t *testing.T) {
	buffer := &autoscalingv1beta1.CapacityBuffer{ObjectMeta: meta}
	condition.SetTrue(buffer, autoscalingv1beta1.ConditionProvisioning, now)
	if len(buffer.Status.Conditions) != 1 {
		t.Errorf("conditions = %v", buffer.Status.Conditions)
	}
}

func TestLongMessageIsCutToWhatTheSchemaAllows(t *testing.T) {
	claim := &karpv1.NodeClaim{ObjectMeta: meta}
	condition.SetUnknown(claim, karpv1.ConditionLaunched, karpv1.ReasonLaunchFailed, strings.Repeat("€", 20000), now)
	if message := condition.Get(claim, karpv1.ConditionLaunched).Message; len(message) > 32768 || !utf8.ValidString(message) {
		t.Errorf("message has %d bytes, valid UTF-8: %t", len(message), utf8.ValidString(message))
	}
}
