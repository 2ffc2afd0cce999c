package v1

import (
	"slices"
	"testing"
)

func TestValidate(t *testing.T) {
	const requirement = "spec.template.spec.requirements[0]"
	for template, want := range map[string][]string{
		`metadata: {labels: {team: a, karpenter.sh/capacity-type: spot, kubernetes.io/custom: a}}`:   nil,
		`spec: {taints: [{key: a, effect: NoSchedule}, {key: a, effect: NoExecute}]}`:                nil,
		`spec: {requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot, x]}]}`: nil,
		`spec: {requirements: [{key: karpenter.sh/capacity-type, operator: NotIn, values: [x]}]}`:    nil,

		`metadata: {labels: {"a b": c}}`:                          {"spec.template.metadata.labels[a b]"},
		`metadata: {labels: {karpenter.k8s.aws/ec2nodeclass: a}}`: {"spec.template.metadata.labels[karpenter.k8s.aws/ec2nodeclass]"},

		`spec: {taints: [{key: a, effect: NoSchedule}], startupTaints: [{key: a, value: b, effect: NoSchedule}]}`: {"spec.template.spec.startupTaints[0]"},

		`spec: {requirements: [{key: karpenter.k8s.aws/ec2nodeclass, operator: Exists}]}`:                          {requirement + ".key"},
		`spec: {requirements: [{key: team, operator: In, values: [a, "b c"]}]}`:                                    {requirement + ".values[1]"},
		`spec: {requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [ondemand]}]}`:              {requirement + ".values"},
		`spec: {requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot, x], minValues: 2}]}`: {requirement + ".values"},
		`spec: {requirements: [{key: karpenter.k8s.aws/instance-tenancy, operator: In, values: [host]}]}`:          {requirement + ".values"},
	} {
		var got []string
		for _, fault := range poolFrom(t, "template: {"+template+"}").Validate() {
			got = append(got, fault.Field)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: faults at %v, want %v", template, got, want)
		}
	}
}

func TestAliasesLeadToWellKnownLabels(t *testing.T) {
	for alias, stable := range LabelAliases() {
		if NormalizeLabel(alias) != stable || !IsWellKnownLabel(stable) || IsWellKnownLabel(alias) {
			t.Errorf("alias %s of %s", alias, stable)
		}
	}
}
