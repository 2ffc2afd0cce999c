package nodeclass_test

import (
	"fmt"
	"hash/fnv"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/aws/cloud"
	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

func (w *world) gone(object client.Object) bool {
	return apierrors.IsNotFound(w.kube.Get(w.ctx, client.ObjectKeyFromObject(object), object))
}

func (w *world) expectProfiles(want map[string]string) {
	w.t.Helper()
	if diff := cmp.Diff(want, w.profiles()); diff != "" {
		w.t.Errorf("profiles (-want +got):\n%s", diff)
	}
}

// addProfile makes a profile as an earlier controller would have.
func (w *world) addProfile(class *awsv1.EC2NodeClass, name, path string) {
	w.t.Helper()
	input := &iam.CreateInstanceProfileInput{InstanceProfileName: &name, Path: &path}
	for key, value := range map[string]string{
		"kubernetes.io/cluster/sandbox": "owned", "topology.kubernetes.io/region": "us-east-1", awsv1.TagNodeClass: class.Name,
	} {
		input.Tags = append(input.Tags, iamtypes.Tag{Key: &key, Value: &value})
	}
	_, err := w.iam.CreateInstanceProfile(w.ctx, input)
	w.must(err)
	_, err = w.iam.AddRoleToInstanceProfile(w.ctx, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: &name, RoleName: new(w.NodeRole())})
	w.must(err)
}

func TestDeletionWaitsForClaimsAndLeavesNothing(t *testing.T) {
	w := newWorld(t)
	class, other := w.settled(nil), w.settled(nil)
	legacy := fnv.New64()
	fmt.Fprint(legacy, "us-east-1"+class.Name)
	w.addProfile(class, fmt.Sprint("sandbox_", legacy.Sum64()), "/")
	claim, _ := w.launch(class)

	w.must(w.kube.Delete(w.ctx, class))
	w.must(w.try(class))
	if w.gone(class) || len(w.profiles()) != 3 {
		t.Fatal("the class did not wait for its claim")
	}
	w.expectEvent("WaitingOnNodeClaimTermination Waiting on NodeClaim termination for " + claim.Name)

	w.must(w.kube.Delete(w.ctx, claim))
	w.must(w.try(class))
	w.expectProfiles(map[string]string{other.Status.InstanceProfile: w.NodeRole()})
	out, err := w.EC2.DescribeLaunchTemplates(w.ctx, &ec2.DescribeLaunchTemplatesInput{})
	w.must(err)
	if !w.gone(class) || len(out.LaunchTemplates) != 1 {
		t.Errorf("gone: %t, with %d templates left, of which the other class has one", w.gone(class), len(out.LaunchTemplates))
	}
}

func TestIsolatedVPCKeepsProfiles(t *testing.T) {
	w := newWorld(t, func(o *cloud.Options) { o.IsolatedVPC = true })
	class := w.settled(nil)
	w.must(w.kube.Delete(w.ctx, class))
	w.must(w.try(class))
	if !w.gone(class) || len(w.profiles()) != 1 {
		t.Errorf("gone: %t, profiles: %v", w.gone(class), w.profiles())
	}
}

func TestUnknownRoleLeavesTheClassUnknown(t *testing.T) {
	w := newWorld(t)
	class := w.create(func(s *spec) { s.Role = "KarpenterNodeRole-invalidRole" })
	for range 2 {
		if err := w.try(class); err == nil {
			t.Error("no error")
		}
	}
	for _, conditionType := range []string{"InstanceProfileReady", "ValidationSucceeded", "Ready"} {
		w.expect(class, conditionType, "Unknown")
	}
	w.expectEvent("adding role KarpenterNodeRole-invalidRole")
	w.must(w.kube.Delete(w.ctx, class))
	w.must(w.try(class))
	w.expectProfiles(map[string]string{})
}

func TestTakeoverKeepsTheProfile(t *testing.T) {
	w := newWorld(t)
	class := w.create(nil)
	class.Status.InstanceProfile = "sandbox_42"
	w.addProfile(class, "sandbox_42", "/karpenter/us-east-1/sandbox/"+string(class.UID)+"/")
	w.must(w.kube.Status().Update(w.ctx, class))
	w.must(w.try(class))
	w.expect(class, "Ready", "True")
	w.expectProfiles(map[string]string{class.Status.InstanceProfile: w.NodeRole()})
}

func TestOwnProfileIsNeverTakenOver(t *testing.T) {
	w := newWorld(t)
	w.Add(awssim.Resources{InstanceProfiles: map[string]string{"own": w.NodeRole()}})
	class := w.settled(func(s *spec) { s.Role, s.InstanceProfile = "", new("own") })
	w.expect(class, "Ready", "True")
	w.expectProfiles(map[string]string{class.Status.InstanceProfile: w.NodeRole()})

	w.edit(class, func(s *spec) { s.Role, s.InstanceProfile = w.NodeRole(), nil })
	if class.Status.InstanceProfile == "own" {
		t.Error("the class still depends on a profile that it no longer names")
	}
	w.must(w.kube.Delete(w.ctx, class))
	w.must(w.try(class))
	w.expectProfiles(map[string]string{"own": w.NodeRole()})
}

func TestOldProfileGoesAnHourAfterItsLastNode(t *testing.T) {
	w := newWorld(t)
	w.Add(awssim.Resources{NodeRoles: []string{"second"}})
	class := w.settled(nil)
	old := class.Status.InstanceProfile
	claim, _ := w.launch(class)
	w.edit(class, func(s *spec) { s.Role = "second" })
	collectAfter := func(wait time.Duration) {
		w.Clock.Step(wait)
		w.must(w.reconciler.CollectProfiles(w.ctx))
	}
	collectAfter(0)
	collectAfter(2 * time.Hour)
	w.must(w.kube.Delete(w.ctx, claim))
	collectAfter(0)
	collectAfter(59 * time.Minute)
	w.expectProfiles(map[string]string{old: w.NodeRole(), class.Status.InstanceProfile: "second"})
	collectAfter(time.Minute)
	w.expectProfiles(map[string]string{class.Status.InstanceProfile: "second"})
}

func TestNewHashVersionKeepsOldVerdicts(t *testing.T) {
	w := newWorld(t)
	stamped := func(hash, version string) map[string]string {
		return map[string]string{awsv1.AnnotationNodeClassHash: hash, awsv1.AnnotationNodeClassHashVersion: version}
	}
	class := w.create(nil)
	class.Annotations = stamped("1", "v4")
	w.must(w.kube.Update(w.ctx, class))
	want := map[string]string{"1": class.Hash("Q0E="), "0": "0"}
	for hash := range want {
		w.must(w.kube.Create(w.ctx, &karpv1.NodeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: hash, Annotations: stamped(hash, "v4")},
			Spec:       karpv1.NodeClaimSpec{NodeClassRef: karpv1.EC2NodeClassRef(class.Name)},
		}))
	}
	w.must(w.try(class))
	for name, hash := range want {
		claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name}}
		w.reload(claim)
		if diff := cmp.Diff(stamped(hash, "v5"), claim.Annotations); diff != "" {
			t.Error(diff)
		}
	}
}

func (w *world) reserving(reservation awssim.Reservation) (*awsv1.EC2NodeClass, string) {
	reservation.InstanceType, reservation.Zone, reservation.Count = "m5.large", "us-east-1a", 1
	reservation.Tags = map[string]string{"for": "us"}
	id := w.Add(awssim.Resources{Reservations: []awssim.Reservation{reservation}}).Reservations[0].ID
	return w.settled(func(s *spec) {
		s.CapacityReservationSelectorTerms = []awsv1.CapacityReservationSelectorTerm{
			{Tags: reservation.Tags, OwnerID: awssim.AccountID}, {ID: "cr-0123456789abcdef0"},
		}
	}), id
}

func TestCancelledReservationDemotesItsNode(t *testing.T) {
	w := newWorld(t)
	class, id := w.reserving(awssim.Reservation{})
	claim, node := w.launch(class)
	expectLabels := func(want ...string) {
		t.Helper()
		w.Clock.Step(time.Minute)
		w.must(w.try(class))
		for _, object := range []client.Object{claim, node} {
			w.reload(object)
			l := object.GetLabels()
			if diff := cmp.Diff(want, []string{l[karpv1.LabelCapacityType], l[awsv1.LabelCapacityReservationID], l[awsv1.LabelCapacityReservationType]}); diff != "" {
				t.Error(diff)
			}
		}
	}
	expectLabels("reserved", id, "default")
	_, err := w.EC2.CancelCapacityReservation(w.ctx, &ec2.CancelCapacityReservationInput{CapacityReservationId: &id})
	w.must(err)
	expectLabels("on-demand", "", "")
	if class.Status.CapacityReservations != nil {
		t.Errorf("%v stayed in the status", class.Status.CapacityReservations)
	}
}

func TestBlockIsDrainedFortyMinutesBeforeItsEnd(t *testing.T) {
	w := newWorld(t)
	class, _ := w.reserving(awssim.Reservation{CapacityBlock: true, End: w.Clock.Now().Add(2 * time.Hour)})
	claim, _ := w.launch(class)
	w.Clock.Step(79 * time.Minute)
	w.must(w.try(class))
	if w.gone(claim) {
		t.Fatal("the claim went too early")
	}
	w.Clock.Step(time.Minute)
	w.must(w.try(class))
	if state := class.Status.CapacityReservations[0].State; state != "expiring" || !w.gone(claim) {
		t.Errorf("the block is %s, and its claim gone: %t", state, w.gone(claim))
	}
}
