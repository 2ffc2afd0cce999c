package sandbox

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func podWithEnv(t *testing.T, env string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	if err := yaml.UnmarshalStrict([]byte(`
metadata: {name: karpenter-1, namespace: kube-system}
spec:
  containers:
  - resources: {requests: {cpu: 1500m}, limits: {memory: 1Gi}}
    env:`+env), pod); err != nil {
		t.Fatal(err)
	}
	return pod
}

func TestPodEnv(t *testing.T) {
	got, err := podEnv(podWithEnv(t, `
    - {name: PLAIN, value: first}
    - {name: PLAIN, value: last}
    - {name: EMPTY}
    - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
    - {name: MILLICORES, valueFrom: {resourceFieldRef: {resource: requests.cpu, divisor: 1m}}}
    - {name: CORES, valueFrom: {resourceFieldRef: {resource: requests.cpu}}}
    - {name: BYTES, valueFrom: {resourceFieldRef: {resource: limits.memory}}}
    - {name: LD_PRELOAD, value: other.so}
    - {name: AWS_PROFILE, value: production}`))
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]string{"PLAIN": "last", "EMPTY": "", "POD": "karpenter-1", "MILLICORES": "1500", "CORES": "2", "BYTES": "1073741824"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestPodEnvNamesWhatItCannotResolve(t *testing.T) {
	_, err := podEnv(podWithEnv(t, ` [{name: PASSWORD, valueFrom: {secretKeyRef: {name: a, key: b}}}]`))
	if err == nil || !strings.Contains(err.Error(), "PASSWORD") {
		t.Errorf("got %v", err)
	}
}
