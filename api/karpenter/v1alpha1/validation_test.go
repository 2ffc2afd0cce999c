package v1alpha1

import (
	"slices"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestValidate(t *testing.T) {
	for spec, want := range map[string][]string{
		`requirements: [{key: karpenter.sh/nodepool, operator: In, values: [default]}]`:   nil,
		`capacity: {nvidia.com/gpu: 8, hugepages-2Mi: 1Gi}`:                               nil,
		`requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [Spot]}]`: {"spec.requirements[0].values"},
		`capacity: {vpc.amazonaws.com/efa: 1}`:                                            {"spec.capacity[vpc.amazonaws.com/efa]"},
	} {
		var overlay NodeOverlay
		if err := yaml.UnmarshalStrict([]byte(spec), &overlay.Spec); err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, fault := range overlay.Validate() {
			got = append(got, fault.Field)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: faults at %v, want %v", spec, got, want)
		}
	}
}
