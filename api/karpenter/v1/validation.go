package v1

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
)

// Validate finds the faults that the CRD's schema lets through. A pool with
// any has ValidationSucceeded=False and launches nothing.
func (p *NodePool) Validate() field.ErrorList {
	template, path := p.Spec.Template, field.NewPath("spec", "template")
	var errs field.ErrorList
	for _, key := range slices.Sorted(maps.Keys(template.Labels)) {
		labelPath := path.Child("metadata", "labels").Key(key)
		errs = append(errs, validateLabelKey(key, labelPath)...)
		errs = append(errs, invalid(labelPath, template.Labels[key], validation.IsValidLabelValue)...)
	}

	path = path.Child("spec")
	seen := map[corev1.Taint]bool{}
	errs = append(errs, validateTaints(template.Spec.Taints, seen, path.Child("taints"))...)
	errs = append(errs, validateTaints(template.Spec.StartupTaints, seen, path.Child("startupTaints"))...)
	for i, requirement := range template.Spec.Requirements {
		errs = append(errs, requirement.Validate(path.Child("requirements").Index(i))...)
	}
	return errs
}

// Validate finds the faults of a requirement that the CRD's schema lets through.
func (r Requirement) Validate(path *field.Path) field.ErrorList {
	errs := validateLabelKey(NormalizeLabel(r.Key), path.Child("key"))
	for i, value := range r.Values {
		errs = append(errs, invalid(path.Child("values").Index(i), value, validation.IsValidLabelValue)...)
	}
	if r.Operator == corev1.NodeSelectorOpIn {
		errs = append(errs, r.validateClosedSet(path.Child("values"))...)
	}
	return errs
}

// validateClosedSet checks keys whose values are all known. An unknown value
// is harmless as long as enough known ones remain.
func (r Requirement) validateClosedSet(path *field.Path) field.ErrorList {
	var known []string
	switch r.Key {
	case LabelCapacityType:
		known = []string{CapacityTypeOnDemand, CapacityTypeReserved, CapacityTypeSpot}
	case awsv1.LabelInstanceTenancy:
		known = []string{awsv1.TenancyDedicated, awsv1.TenancyDefault}
	default:
		return nil
	}
	needed := 1
	if r.MinValues != nil {
		needed = *r.MinValues
	}
	for _, value := range r.Values {
		if slices.Contains(known, value) {
			needed--
		}
	}
	if needed <= 0 {
		return nil
	}
	detail := fmt.Sprintf("needs %d more of %s", needed, strings.Join(known, ", "))
	return field.ErrorList{field.Invalid(path, r.Values, detail)}
}

func validateLabelKey(key string, path *field.Path) field.ErrorList {
	if IsRestrictedLabel(key) {
		return field.ErrorList{field.Invalid(path, key, "the key is reserved and is not a well-known label")}
	}
	return invalid(path, key, validation.IsQualifiedName)
}

func validateTaints(taints []Taint, seen map[corev1.Taint]bool, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for i, taint := range taints {
		errs = append(errs, invalid(path.Index(i).Child("key"), taint.Key, validation.IsQualifiedName)...)
		if taint.Value != "" {
			errs = append(errs, invalid(path.Index(i).Child("value"), taint.Value, validation.IsQualifiedName)...)
		}
		identity := corev1.Taint{Key: taint.Key, Effect: taint.Effect}
		if seen[identity] {
			errs = append(errs, field.Duplicate(path.Index(i), identity.ToString()))
		}
		seen[identity] = true
	}
	return errs
}

func invalid(path *field.Path, value string, check func(string) []string) field.ErrorList {
	var errs field.ErrorList
	for _, detail := range check(value) {
		errs = append(errs, field.Invalid(path, value, detail))
	}
	return errs
}
