package schema_test

import (
	"strings"
	"testing"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
)

var (
	openKeys = []string{
		"team", "example.com/team", "kubernetes.io/custom", "node-restriction.kubernetes.io/team", "k8s.io/a",
		"karpenter.sh.example.com/a", awsv1.LabelNodeClass,
	}
	restrictedKeys = []string{
		"kubernetes.io/hostname", "karpenter.sh/custom", "karpenter.sh/initialized", "sub.karpenter.sh/capacity-type",
		"karpenter.k8s.aws/custom", "karpenter.k8s.aws/instance-gpu", "sub.karpenter.k8s.aws/instance-cpu",
	}
)

const keyExists = `requirements: [{key: %q, operator: Exists}]`

func TestRequirements(t *testing.T) {
	for name, spec := range map[string]subject{"NodePool": pool.at("template.spec"), "NodeClaim": claim, "NodeOverlay": overlay} {
		t.Run(name, func(t *testing.T) {
			spec.refuses(t, "spec.requirements", `requirements: null`)
			spec.holdsAtMost(t, "spec.requirements", `requirements: [%s]`, `{key: k#, operator: In, values: [v]}`, 100)

			spec.accepts(t, each(keyExists, append(openKeys, strings.Repeat("a", 316))...)...)
			spec.refuses(t, "requirements[0].key", each(keyExists, restrictedKeys...)...)
			spec.refuses(t, "requirements[0].key", each(keyExists, "", "a b", "a/b/c", "Example.com/a", "a-", strings.Repeat("a", 317))...)

			const one = `requirements: [{key: a, %s}]`
			spec.accepts(t, each(one, `operator: In, values: [a]`, `operator: NotIn, values: [a, b]`, `operator: DoesNotExist`)...)
			spec.refuses(t, "requirements[0].operator", each(one, `values: [a]`, `operator: Equals, values: [a]`)...)
			spec.refuses(t, "values must not be empty", each(one, `operator: In`, `operator: In, values: []`)...)
			for _, operator := range []string{"Gt", "Gte", "Lt", "Lte"} {
				bound := `requirements: [{key: a, operator: ` + operator + `, values: %s}]`
				spec.accepts(t, each(bound, `["0"]`, `["64"]`)...)
				spec.refuses(t, "values must be exactly one integer", each(bound, `null`, `[]`, `["1", "2"]`, `["-1"]`, `["1.5"]`, `[many]`)...)
			}
		})
	}
}

// The schemas spell out the well-known keys, so this keeps them in step with the Go list.
func TestWellKnownKeysInRequirements(t *testing.T) {
	for _, key := range karpv1.WellKnownLabels() {
		fields := each(keyExists, key)
		claim.accepts(t, fields...)
		if key == karpv1.LabelNodePool {
			pool.at("template.spec").refuses(t, "key karpenter.sh/nodepool", fields...)
		} else {
			pool.at("template.spec").accepts(t, fields...)
		}
		if key == awsv1.LabelInstanceTenancy || strings.Contains(key, "/capacity-reservation-") || strings.Contains(key, "/placement-group-") {
			overlay.refuses(t, "requirements[0].key", fields...)
		} else {
			overlay.accepts(t, fields...)
		}
	}
}
