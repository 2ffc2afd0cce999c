package schema_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
)

// A typed client leaves out an empty map, so a term with only that has no field at all.
func TestTypedEmptyTagsCountAsAbsent(t *testing.T) {
	empty := awsv1.SelectorTags{}
	for want, change := range map[string]func(*awsv1.EC2NodeClassSpec){
		"subnetSelectorTerms[0]": func(s *awsv1.EC2NodeClassSpec) {
			s.SubnetSelectorTerms = []awsv1.SubnetSelectorTerm{{Tags: empty}}
		},
		"securityGroupSelectorTerms[0]": func(s *awsv1.EC2NodeClassSpec) {
			s.SecurityGroupSelectorTerms = []awsv1.SecurityGroupSelectorTerm{{Tags: empty}}
		},
		"capacityReservationSelectorTerms[0]": func(s *awsv1.EC2NodeClassSpec) {
			s.CapacityReservationSelectorTerms = []awsv1.CapacityReservationSelectorTerm{{Tags: empty}}
		},
		"amiSelectorTerms[0]": func(s *awsv1.EC2NodeClassSpec) {
			s.AMISelectorTerms = []awsv1.AMISelectorTerm{{Tags: empty}}
		},
	} {
		var typed awsv1.EC2NodeClass
		if err := kube.Get(t.Context(), client.ObjectKeyFromObject(class.create(t, ``)), &typed); err != nil {
			t.Fatal(err)
		}
		change(&typed.Spec)
		wantRefusal(t, want, kube.Update(t.Context(), &typed), want)
	}
}

func TestTypedPoolGetsDefaults(t *testing.T) {
	typed := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	typed.Spec.Template.Spec = karpv1.NodeClaimTemplateSpec{NodeClassRef: karpv1.EC2NodeClassRef("default"), Requirements: []karpv1.Requirement{}}
	if err := kube.Create(t.Context(), typed); err != nil {
		t.Fatal(err)
	}
	if spec := typed.Spec; spec.Template.Spec.ExpireAfter != "720h" || spec.Disruption.ConsolidateAfter != "0s" || len(spec.Disruption.Budgets) != 1 {
		t.Errorf("stored spec lacks defaults: %+v", spec)
	}

	// No budgets means no limit, which is not the default of 10%.
	typed.Spec.Disruption.Budgets = []karpv1.Budget{}
	if err := kube.Update(t.Context(), typed); err != nil {
		t.Fatal(err)
	}
	if budgets := typed.Spec.Disruption.Budgets; len(budgets) != 0 {
		t.Errorf("an empty list of budgets came back as %v", budgets)
	}
}
