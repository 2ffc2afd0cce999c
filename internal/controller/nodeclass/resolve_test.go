package nodeclass_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
	"github.com/dovetail/dovetail/internal/aws/cloud"
	"github.com/dovetail/dovetail/internal/sandbox/awssim"
)

type spec = awsv1.EC2NodeClassSpec

func (w *world) calls() (total int) {
	for _, call := range w.Calls() {
		total += call.Total
	}
	return total
}

func TestClassBecomesReadyAndThenRests(t *testing.T) {
	w := newWorld(t)
	class := w.settled(nil)
	w.expect(class, "Ready", "True")
	w.expect(class, "CapacityReservationsReady", "True")
	s := class.Status
	if len(s.AMIs) != 5 || len(s.Subnets) != 6 || len(s.SecurityGroups) != 2 || w.profiles()[s.InstanceProfile] != w.NodeRole() {
		t.Errorf("status = %+v", s)
	}
	if class.Annotations[awsv1.AnnotationNodeClassHash] != class.Hash("Q0E=") || len(class.Finalizers) != 1 {
		t.Errorf("metadata = %+v", class.ObjectMeta)
	}
	if len(w.Instances()) > 0 {
		t.Error("validation launched an instance")
	}

	version, calls := class.ResourceVersion, w.calls()
	w.must(w.try(class))
	if class.ResourceVersion != version || w.calls() != calls {
		t.Errorf("a second pass made %d calls, and moved the version from %s to %s", w.calls()-calls, version, class.ResourceVersion)
	}
}

func TestSelectorsThatMatchNothing(t *testing.T) {
	w := newWorld(t)
	none := map[string]string{"karpenter.sh/discovery": "invalidName"}
	for _, test := range []struct {
		edit            func(*spec)
		condition, want string
	}{
		{func(s *spec) {
			s.AMIFamily, s.AMISelectorTerms = new("AL2023"), []awsv1.AMISelectorTerm{{ID: "ami-123"}}
		},
			"AMIsReady", "False AMINotFound: AMISelector did not match any AMIs"},
		{func(s *spec) { s.AMISelectorTerms[0].Alias = "al2@latest" }, "AMIsReady", "False UnsupportedAlias: alias al2@latest needs Kubernetes 1.32 or older"},
		{func(s *spec) { s.SubnetSelectorTerms[0].Tags = none }, "SubnetsReady", "False SubnetsNotFound: SubnetSelector did not match any Subnets"},
		{func(s *spec) { s.SubnetSelectorTerms[0].Tags = nil }, "SubnetsReady", "False SubnetsNotFound"},
		{func(s *spec) { s.SecurityGroupSelectorTerms[0].Tags = none },
			"SecurityGroupsReady", "False SecurityGroupsNotFound: SecurityGroupSelector did not match any SecurityGroups"},
	} {
		class := w.settled(test.edit)
		w.expect(class, test.condition, test.want)
		w.expect(class, "ValidationSucceeded", "False DependenciesNotReady")
		w.expect(class, "Ready", "False UnhealthyDependents: ValidationSucceeded=False, "+test.condition+"=False")
	}
	class := w.settled(func(s *spec) { s.PlacementGroupSelector = &awsv1.PlacementGroupSelector{Name: new("none")} })
	w.expect(class, "PlacementGroupReady", "False PlacementGroupNotFound")
}

func TestNetworkSelectors(t *testing.T) {
	w := newWorld(t)
	named := func(name string) map[string]string { return map[string]string{"Name": name, "ours": name} }
	w.Add(awssim.Resources{
		Subnets: []awssim.Subnet{
			{ID: "subnet-01", Zone: "us-east-1a", FreeIPs: 10, Tags: named("one")},
			{ID: "subnet-02", Zone: "us-east-1b", FreeIPs: 99, Tags: named("two")},
			{ID: "subnet-03", Zone: "us-east-1b", FreeIPs: 10, Tags: named("three")},
		},
		SecurityGroups: []awssim.SecurityGroup{{ID: "sg-02", Name: "web"}, {ID: "sg-01", Name: "db", Tags: named("one")}},
	})
	for want, terms := range map[string][]awsv1.SubnetSelectorTerm{
		"subnet-03":                     {{ID: "subnet-03", Tags: named("one")}, {ID: "subnet-0f"}},
		"subnet-01 subnet-03":           {{Tags: map[string]string{"Name": "three"}}, {Tags: map[string]string{"Name": "one"}}, {ID: "subnet-01"}},
		"subnet-02 subnet-01 subnet-03": {{Tags: map[string]string{"ours": "*"}}},
		"subnet-02":                     {{Tags: map[string]string{"ours": "*", "Name": "tw*"}}},
	} {
		var got []string
		for _, subnet := range w.settled(func(s *spec) { s.SubnetSelectorTerms = terms }).Status.Subnets {
			got = append(got, subnet.ID)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%+v selects %v, want %s", terms, got, want)
		}
	}
	class := w.settled(func(s *spec) {
		s.SecurityGroupSelectorTerms = []awsv1.SecurityGroupSelectorTerm{{Name: "web"}, {ID: "sg-01"}, {Tags: named("one")}}
	})
	if diff := cmp.Diff([]awsv1.SecurityGroup{{ID: "sg-01", Name: "db"}, {ID: "sg-02", Name: "web"}}, class.Status.SecurityGroups); diff != "" {
		t.Error(diff)
	}
	w.edit(class, func(s *spec) { s.SecurityGroupSelectorTerms = []awsv1.SecurityGroupSelectorTerm{{Name: "none"}} })
	if class.Status.SecurityGroups != nil {
		t.Errorf("%v stayed in the status", class.Status.SecurityGroups)
	}
}

func TestOutageLeavesTheStatusAlone(t *testing.T) {
	w := newWorld(t)
	class := w.settled(nil)
	before := class.Status.DeepCopy()
	w.Clock.Step(time.Hour)
	w.Break(awssim.Fault{Kind: awssim.ServerError})
	if err := w.try(class); err == nil {
		t.Error("the outage was not reported")
	}
	if diff := cmp.Diff(*before, class.Status); diff != "" {
		t.Error(diff)
	}
	w.expectEvent("Warning ResolutionFailed describing subnets")
}

func TestDeniedActions(t *testing.T) {
	w := newWorld(t)
	class := w.settled(nil)
	for _, action := range []string{"CreateLaunchTemplate", "CreateFleet", "RunInstances"} {
		w.deny("ec2:" + action)
		w.Clock.Step(30 * time.Minute)
		w.must(w.try(class))
		w.expect(class, "ValidationSucceeded", "False "+action+"AuthCheckFailed")
		w.expect(class, "Ready", "False UnhealthyDependents: ValidationSucceeded=False")
	}
	w.deny("s3:GetObject")
	w.must(w.try(class))
	w.expect(class, "Ready", "True")
}

func TestValidationUsesATypeThatAPoolAllows(t *testing.T) {
	w := newWorld(t)
	class := w.create(nil)
	pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "compute"}}
	pool.Spec.Template.Spec.NodeClassRef = karpv1.EC2NodeClassRef(class.Name)
	pool.Spec.Template.Spec.Requirements = []karpv1.Requirement{
		{Key: awsv1.LabelInstanceFamily, Operator: corev1.NodeSelectorOpIn, Values: []string{"c6g"}},
		{Key: karpv1.LabelCapacityType, Operator: corev1.NodeSelectorOpIn, Values: []string{"spot"}},
	}
	w.must(w.kube.Create(w.ctx, pool))
	var tried atomic.Value
	w.Intercept(func(form url.Values, _ http.ResponseWriter) bool {
		if form.Get("Action") == "RunInstances" {
			tried.Store(form.Get("InstanceType"))
		}
		return false
	})
	w.must(w.try(class))
	if tried.Load() != "c6g.large" {
		t.Errorf("tried %v", tried.Load())
	}
}

func TestValidationWaitsForANewProfile(t *testing.T) {
	w := newWorld(t)
	var attempts atomic.Int32
	w.Intercept(func(form url.Values, out http.ResponseWriter) bool {
		early := form.Get("Action") == "RunInstances" && attempts.Add(1) == 1
		if early {
			http.Error(out, "<Response><Errors><Error><Code>InvalidParameterValue</Code><Message>Invalid IAM Instance Profile name</Message></Error></Errors></Response>", http.StatusBadRequest)
		}
		return early
	})
	w.expect(w.settled(nil), "Ready", "True")
}

func TestWhatIsCheckedWithoutADryRun(t *testing.T) {
	w := newWorld(t, func(o *cloud.Options) { o.DisableDryRun, o.ReservedCapacity = true, false })
	w.deny("ec2:CreateLaunchTemplate")
	class := w.settled(nil)
	w.expect(class, "Ready", "True")
	w.expect(class, "CapacityReservationsReady", "absent")

	many := map[string]string{}
	for n := range 44 {
		many[fmt.Sprint(n)] = "x"
	}
	for want, edit := range map[string]func(*spec){
		"False UserDataInvalid: spec.userData is not valid TOML": func(s *spec) {
			s.AMISelectorTerms[0].Alias, s.UserData = "bottlerocket@latest", new("echo hi")
		},
		"False UserDataSizeLimitExceeded":                       func(s *spec) { s.UserData = new(strings.Repeat("#", 16000)) },
		`False TagValidationFailed: spec.tags: the key "aws:x"`: func(s *spec) { s.Tags = map[string]string{"aws:x": "y"} },
		"False TagValidationFailed: spec.tags has 44 tags":      func(s *spec) { s.Tags = many },
	} {
		class := w.create(edit)
		_ = w.try(class) // IAM refuses the reserved tag as well
		w.expect(class, "ValidationSucceeded", want)
	}
}

func TestOnlyAL2023NeedsEKS(t *testing.T) {
	w := newWorld(t, func(o *cloud.Options) { o.ClusterEndpoint = "https://own.example.com" })
	w.deny("eks:DescribeCluster")
	w.expect(w.settled(nil), "ValidationSucceeded", "False ClusterCIDRResolutionFailed")
	w.expect(w.settled(func(s *spec) { s.AMISelectorTerms[0].Alias = "bottlerocket@latest" }), "Ready", "True")
}
