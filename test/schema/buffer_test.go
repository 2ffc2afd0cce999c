package schema_test

import "testing"

var buffer = subject{path: []string{"spec"}, yaml: `
apiVersion: autoscaling.x-k8s.io/v1beta1
kind: CapacityBuffer
metadata: {namespace: default}
spec: {}
`}

func TestBufferRules(t *testing.T) {
	const template, workload = `podTemplateRef: {name: web}`, `scalableRef: {kind: Deployment, name: web}`
	buffer.accepts(t, template+`, replicas: 0`, template+`, limits: {cpu: 4}`, workload, workload+`, percentage: 250, replicas: 2`)
	buffer.refuses(t, "podTemplateRef needs replicas or limits", template, template+`, percentage: 10`)
	buffer.refuses(t, "podTemplateRef and scalableRef", template+`, replicas: 1, `+workload)
	buffer.refuses(t, "spec.podTemplateRef.name", `podTemplateRef: {}, replicas: 1`, `podTemplateRef: {name: ""}, replicas: 1`)
	buffer.refuses(t, "spec.scalableRef.kind", `scalableRef: {name: web}`)
	buffer.refuses(t, "spec.scalableRef.name", `scalableRef: {kind: Deployment}`)
	buffer.refuses(t, "spec.replicas", workload+`, replicas: -1`)
	buffer.refuses(t, "spec.percentage", workload+`, percentage: -1`)
}

func TestBufferDefaults(t *testing.T) {
	wantField(t, buffer.create(t, ``), "spec", `provisioningStrategy: buffer.x-k8s.io/active-capacity`)
}
