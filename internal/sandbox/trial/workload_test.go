package trial

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func kinds(objects []*unstructured.Unstructured) []string {
	var all []string
	for _, object := range objects {
		all = append(all, object.GetKind())
	}
	return all
}

func TestReadWorkload(t *testing.T) {
	for manifests, want := range map[string][2][]string{
		"# nothing\n---\n{kind: Deployment, spec: {replicas: 7}}\n---\n{kind: DaemonSet}\n---\n": {
			{"NodePool", "EC2NodeClass", "DaemonSet"}, {"Deployment"},
		},
		`{"kind": "List", "items": [{"kind": "Deployment", "spec": {"replicas": 7}}, {"kind": "NodePool"}, {"kind": "Job"}]}`: {
			{"NodePool"}, {"Deployment", "Job"},
		},
	} {
		w, err := ReadWorkload([]byte(manifests))
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, [2][]string{kinds(w.setup), kinds(w.load)}); diff != "" {
			t.Errorf("%s (-want +got):\n%s", manifests, diff)
		}
		if got := replicas(w.load[0]); got != 7 {
			t.Errorf("%s: %d replicas, want 7", manifests, got)
		}
	}
}

func TestReadWorkloadNamesTheFault(t *testing.T) {
	for manifests, want := range map[string]string{
		"":                            "nothing to run",
		"kind: Service":               "nothing to run",
		"kind: Pod\n---\nname: a":     "document 2",
		"kind: Pod\n---\nkind: [open": "document 2",
	} {
		if _, err := ReadWorkload([]byte(manifests)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", manifests, err, want)
		}
	}
}

func TestTwoFifths(t *testing.T) {
	for from, want := range map[int]int{0: 0, 1: 1, 2: 1, 5: 2, 12: 4} {
		if got := TwoFifths(from); got != want {
			t.Errorf("TwoFifths(%d) = %d, want %d", from, got, want)
		}
	}
}
