package schema_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail/dovetail/api/condition"
	karpv1 "github.com/dovetail/dovetail/api/karpenter/v1"
)

var claim = subject{path: []string{"spec"}, yaml: `
apiVersion: karpenter.sh/v1
kind: NodeClaim
spec: {requirements: [], ` + classRef + `}
`}

var (
	goodDurations = []string{"0s", "30s", "720h", "1h30m", "720h0m0s"}
	badDurations  = []string{"", "30", "1d", "1.5h", "10ms", "-1h", "never"}
)

func TestRulesSharedByPoolsAndClaims(t *testing.T) {
	for name, spec := range map[string]subject{"NodePool": pool.at("template.spec"), "NodeClaim": claim} {
		t.Run(name, func(t *testing.T) {
			spec.accepts(t, each(`expireAfter: %q`, append(goodDurations, "Never")...)...)
			spec.refuses(t, "spec.expireAfter", each(`expireAfter: %q`, badDurations...)...)
			spec.accepts(t, each(`terminationGracePeriod: %q`, goodDurations...)...)
			spec.refuses(t, "spec.terminationGracePeriod", each(`terminationGracePeriod: %q`, append(badDurations, "Never")...)...)

			ref := spec.at("nodeClassRef")
			spec.refuses(t, "spec.nodeClassRef", `nodeClassRef: null`)
			ref.accepts(t, `group: eks.amazonaws.com, kind: NodeClass`)
			ref.refuses(t, "nodeClassRef.group", `group: karpenter.k8s.aws/v1`)
			for _, part := range []string{"group", "kind", "name"} {
				ref.refuses(t, "nodeClassRef."+part, part+`: ""`, part+`: null`)
			}

			for _, list := range []string{"taints", "startupTaints"} {
				taint := list + ": [{%s}]"
				spec.accepts(t, each(taint, `key: a, effect: NoSchedule`, `key: example.com/a, value: b, effect: NoExecute`,
					`key: a, effect: PreferNoSchedule, timeAdded: "2025-01-02T03:04:05Z"`)...)
				spec.refuses(t, list+"[0].key", each(taint, `effect: NoSchedule`, `key: "", effect: NoSchedule`, `key: a b, effect: NoSchedule`)...)
				spec.refuses(t, list+"[0].value", each(taint, `key: a, value: "b!", effect: NoSchedule`)...)
				spec.refuses(t, list+"[0].effect", each(taint, `key: a`, `key: a, effect: Never`)...)
			}

			const threeValues = `requirements: [{key: a, operator: In, values: [a, b, c], minValues: %d}]`
			spec.between(t, "minValues", threeValues, 1, 3)
			spec.between(t, "minValues", `requirements: [{key: a, operator: Exists, minValues: %d}]`, 1, 50)
			spec.accepts(t, `requirements: [{key: a, operator: NotIn}]`)
		})
	}
}

func TestClaimDefaults(t *testing.T) {
	wantField(t, claim.create(t, ``), "spec", `{requirements: [], expireAfter: 720h, `+classRef+`}`)
}

func TestClaimSpecIsImmutable(t *testing.T) {
	stored := claim.create(t, `resources: {requests: {cpu: 1}}`)
	for _, change := range each(`spec: {%s}`, `expireAfter: 720h0m0s`, `terminationGracePeriod: 1h`, `resources: {requests: {cpu: 2}}`,
		`nodeClassRef: {name: other}`, `taints: [{key: a, effect: NoSchedule}]`, `requirements: [{key: a, operator: Exists}]`) {
		wantRefusal(t, change, patch(t, stored, change), "spec cannot be changed")
	}
}

func TestTypedClientCanRewriteAClaim(t *testing.T) {
	stored := claim.create(t, `resources: {}, expireAfter: 90m, terminationGracePeriod: 48h`)
	var typed karpv1.NodeClaim
	if err := kube.Get(t.Context(), client.ObjectKeyFromObject(stored), &typed); err != nil {
		t.Fatal(err)
	}
	typed.Labels = map[string]string{"a": "b"}
	if err := kube.Update(t.Context(), &typed); err != nil {
		t.Fatalf("an update that leaves the spec alone: %v", err)
	}

	condition.SetTrue(&typed, karpv1.ConditionLaunched, time.Now().Truncate(time.Second))
	want := typed.DeepCopy().Status
	if err := kube.Status().Update(t.Context(), &typed); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, typed.Status); diff != "" {
		t.Errorf("status differs (-written +stored):\n%s", diff)
	}
}

func TestOnlyAClaimsConditionsMayLackAReason(t *testing.T) {
	bare := mergePatch(t, `status: {conditions: [{type: Launched, status: "True", lastTransitionTime: "2025-01-02T03:04:05Z"}]}`)
	if err := kube.Status().Patch(t.Context(), claim.create(t, ``), bare); err != nil {
		t.Errorf("NodeClaim: %v", err)
	}
	for _, other := range []subject{pool, class, overlay, buffer} {
		stored := other.create(t, ``)
		wantRefusal(t, stored.GetKind(), kube.Status().Patch(t.Context(), stored, bare), "conditions[0].reason")
	}
}
