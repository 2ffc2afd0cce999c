package schema_test

import "testing"

var overlay = subject{path: []string{"spec"}, yaml: `
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
spec: {requirements: []}
`}

func TestOverlayPrices(t *testing.T) {
	overlay.accepts(t, each(`price: %q`, "0", "12", "0.000001234")...)
	overlay.refuses(t, "spec.price", each(`price: %q`, "", "+1", "-1", "1.", "1e3", "5%")...)
	overlay.accepts(t, each(`priceAdjustment: %q`, "+1", "-0.05", "-.5", "-1000", "+250%", "-99.999%", "-100%")...)
	overlay.refuses(t, "spec.priceAdjustment", each(`priceAdjustment: %q`, "", "1", "5%", "+", "-101%", "-100.1%")...)
	overlay.refuses(t, "price and priceAdjustment", `price: "1", priceAdjustment: "+1"`)
}

func TestOverlayCapacityAndWeight(t *testing.T) {
	overlay.accepts(t, `capacity: {hugepages-2Mi: 1Gi, nvidia.com/gpu: 4}`)
	overlay.refuses(t, "spec.capacity", each(`capacity: {%s: 1}`, "cpu", "memory", "ephemeral-storage", "pods")...)
	overlay.between(t, "spec.weight", `weight: %d`, 1, 10000)
}

func TestOverlayRequirements(t *testing.T) {
	overlay.refuses(t, "values must not be empty", `requirements: [{key: a, operator: NotIn}]`)
	withMinValues := overlay.with(t, `requirements: [{key: a, operator: Exists, minValues: 1}]`)
	wantRefusal(t, "minValues", kube.Create(t.Context(), withMinValues), "requirements[0].minValues")
}
