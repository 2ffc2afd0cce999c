package v1

import (
	"testing"

	"sigs.k8s.io/yaml"
)

func poolFrom(t *testing.T, spec string) *NodePool {
	t.Helper()
	pool := &NodePool{}
	if err := yaml.UnmarshalStrict([]byte(spec), &pool.Spec); err != nil {
		t.Fatal(err)
	}
	return pool
}

const plainPool = `template: {spec: {expireAfter: 720h, nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}}}`

const fullPool = `
template:
  metadata:
    labels: {team: a, tier: ''}
    annotations: {note: b}
  spec:
    nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
    taints:
    - {key: a, value: b, effect: NoSchedule}
    - {key: c, effect: NoExecute, timeAdded: '2025-01-02T03:04:05Z'}
    startupTaints: []
    terminationGracePeriod: 0s
    expireAfter: Never`

// The values are those of Karpenter v1.14.1. If one changes, a takeover drifts every node.
func TestHashMatchesKarpenter(t *testing.T) {
	for spec, want := range map[string]string{plainPool: "6821555240594823858", fullPool: "17981806614143759121"} {
		if got := poolFrom(t, spec).Hash(); got != want {
			t.Errorf("hash = %s, want %s, for %s", got, want, spec)
		}
	}
}

func TestHashIgnoresWhatDoesNotChangeANode(t *testing.T) {
	pool := poolFrom(t, plainPool)
	want := pool.Hash()
	pool.Spec.Template.Spec.ExpireAfter = "43200m"
	pool.Spec.Template.Spec.Requirements = []Requirement{{Key: "team", Operator: "Exists"}}
	pool.Spec.Weight = new(int32(5))
	pool.Spec.Disruption.ConsolidateAfter = Never
	if got := pool.Hash(); got != want {
		t.Errorf("hash went from %s to %s", want, got)
	}
}
