package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
)

// Validate finds the faults that the CRD's schema lets through. An overlay
// with any has ValidationSucceeded=False and is not applied.
func (o *NodeOverlay) Validate() field.ErrorList {
	var errs field.ErrorList
	for i, requirement := range o.Spec.Requirements {
		errs = append(errs, requirement.PoolRequirement().Validate(field.NewPath("spec", "requirements").Index(i))...)
	}
	for _, name := range []corev1.ResourceName{
		awsv1.ResourceNeuron, awsv1.ResourceNeuronCore, awsv1.ResourceHabanaGaudi, awsv1.ResourceEFA, awsv1.ResourcePodENI,
	} {
		if _, ok := o.Spec.Capacity[name]; ok {
			errs = append(errs, field.Forbidden(field.NewPath("spec", "capacity").Key(string(name)), "this resource follows from the instance type"))
		}
	}
	return errs
}

// PoolRequirement returns the same requirement in the type that pools and claims use.
func (r Requirement) PoolRequirement() karpv1.Requirement {
	return karpv1.Requirement{Key: r.Key, Operator: r.Operator, Values: r.Values}
}
