package controlplane

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/dovetail/dovetail/internal/sandbox/install"
)

func findPrograms(t *testing.T) install.Programs {
	t.Helper()
	if testing.Short() {
		t.Skip("starts a real API server")
	}
	programs, err := install.Find(t.Context(), install.Options{Progress: os.Stderr})
	if err != nil {
		t.Fatal(err)
	}
	return programs
}

func TestAPIServerRequiresItsToken(t *testing.T) {
	plane, err := Start(t.Context(), Options{Dir: t.TempDir(), Programs: findPrograms(t), APIServerOnly: true})
	if err != nil {
		t.Fatal(err)
	}
	defer plane.Stop()

	if _, err := plane.Kube.Discovery().ServerVersion(); err != nil {
		t.Errorf("with the token: %v", err)
	}
	for _, token := range []string{"", "wrong"} {
		config := rest.AnonymousClientConfig(plane.Config)
		config.BearerToken = token
		if _, err := kubernetes.NewForConfigOrDie(config).Discovery().ServerVersion(); !apierrors.IsUnauthorized(err) {
			t.Errorf("with token %q: got %v, want Unauthorized", token, err)
		}
	}
}

func TestStartQuotesAServerThatExits(t *testing.T) {
	programs := findPrograms(t)
	programs.APIServer = programs.Kubectl // which knows none of the flags
	_, err := Start(t.Context(), Options{Dir: t.TempDir(), Programs: programs, APIServerOnly: true})
	if err == nil || !strings.Contains(err.Error(), "kube-apiserver exited") || !strings.Contains(err.Error(), "unknown flag") {
		t.Errorf("got %v, want the server's name and its complaint", err)
	}
}

func TestRestartedAPIServerKeepsItsData(t *testing.T) {
	plane, err := Start(t.Context(), Options{Dir: t.TempDir(), Programs: findPrograms(t), APIServerOnly: true})
	if err != nil {
		t.Fatal(err)
	}
	defer plane.Stop()
	namespaces, old := plane.Kube.CoreV1().Namespaces(), plane.servers[1]
	_, err = namespaces.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "kept"}}, metav1.CreateOptions{})
	if err := errors.Join(err, plane.RestartAPIServer(t.Context())); err != nil {
		t.Fatal(err)
	}
	if code := old.ExitCode(); code != 128+int(syscall.SIGKILL) {
		t.Errorf("the first server exited with status %d", code)
	}
	_, err = namespaces.Get(t.Context(), "kept", metav1.GetOptions{})
	if err := errors.Join(err, plane.Err()); err != nil {
		t.Error(err)
	}
}
