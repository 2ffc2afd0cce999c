// Package chart tests the Helm chart: as rendered, and installed on a real API server.
package chart

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/dovetail/dovetail/internal/sandbox/install"
)

const (
	chart = "../../charts/dovetail"
	// required sets the values that have no default.
	required = "--set=image.repository=example.com/dovetail,settings.clusterName=shop"
)

// tools runs programs that see none of the user's settings, and no cluster but the test's.
type tools struct {
	*testing.T
	helmPath, home, kubeconfig string
}

func newTools(t *testing.T) *tools {
	t.Helper()
	if testing.Short() {
		t.Skip("installs Helm")
	}
	helm, err := install.FindHelm(t.Context(), install.Options{Progress: t.Output()})
	if err != nil {
		t.Fatal(err)
	}
	return &tools{T: t, helmPath: helm, home: t.TempDir(), kubeconfig: os.DevNull}
}

func (t *tools) try(program string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env = []string{"HOME=" + t.home, "KUBECONFIG=" + t.kubeconfig}
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("%w: %s", err, &stderr)
	}
	return stdout.String(), nil
}

func (t *tools) run(program string, args ...string) string {
	t.Helper()
	output, err := t.try(program, args...)
	if err != nil {
		t.Fatalf("%s %s: %v", filepath.Base(program), strings.Join(args, " "), err)
	}
	return output
}

func (t *tools) helm(args ...string) string {
	t.Helper()
	return t.run(t.helmPath, append(args, "--namespace=kube-system")...)
}

func (t *tools) wantRefusal(cause string, args ...string) {
	t.Helper()
	if _, err := t.try(t.helmPath, append(args, "--namespace=kube-system")...); err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("helm %s: got %v, want a refusal that says %q", strings.Join(args, " "), err, cause)
	}
}

// objects are keyed by "Kind/name".
type objects map[string]*unstructured.Unstructured

func (t *tools) render(release string, args ...string) objects {
	t.Helper()
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(t.helm(append([]string{"template", release, chart, "--set=crds.install=false"}, args...)...)))
	rendered := objects{}
	for {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return rendered
		} else if err != nil {
			t.Fatal(err)
		}
		if len(object.Object) > 0 {
			rendered[object.GetKind()+"/"+object.GetName()] = object
		}
	}
}

// typed fails on a field that the kind lacks, and on a number or boolean where text belongs.
func typed[T any](t *tools, rendered objects, key string) *T {
	t.Helper()
	if rendered[key] == nil {
		t.Fatalf("there is no %s", key)
	}
	object := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(rendered[key].Object, object, true); err != nil {
		t.Fatalf("%s: %v", key, err)
	}
	return object
}
