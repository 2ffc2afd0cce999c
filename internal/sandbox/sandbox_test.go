package sandbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

const playController = "play-controller"

// TestMain lets this binary stand in for a controller, one that answers every request with its environment.
func TestMain(m *testing.M) {
	if !slices.Contains(os.Args, playController) {
		os.Exit(m.Run())
	}
	fmt.Println("started as", os.Getenv("POD_NAME"))
	failed := make(chan error)
	for _, port := range []string{"METRICS_PORT", "HEALTH_PROBE_PORT"} {
		server := &http.Server{
			Addr:              net.JoinHostPort(os.Getenv("BIND_ADDRESS"), os.Getenv(port)),
			ReadHeaderTimeout: time.Minute,
			Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprint(w, strings.Join(os.Environ(), "\n"))
			}),
		}
		go func() { failed <- server.ListenAndServe() }()
	}
	panic(<-failed)
}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("starts a sandbox")
	}
}

func kubectl(t *testing.T, box *Sandbox, args ...string) string {
	t.Helper()
	output, err := box.Kubectl(t.Context(), append([]string{"--namespace", ControllerNamespace}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("kubectl %v: %v\n%s", args, err, output)
	}
	return string(output)
}

func fetchEnv(ctx context.Context, url string) (map[string]string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	env := map[string]string{}
	for setting := range strings.SplitSeq(string(text), "\n") {
		name, value, _ := strings.Cut(setting, "=")
		env[name] = value
	}
	return env, err
}

// awaitRun returns the environment of the first run of the controller that is not the given process.
func awaitRun(t *testing.T, box *Sandbox, notPID int) (env map[string]string) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		if box.ControllerPID() == notPID {
			return false, nil
		}
		var err error
		env, err = fetchEnv(ctx, box.ControllerMetricsURL())
		return err == nil, nil
	})
	if err != nil {
		t.Fatalf("the controller did not start: %v", err)
	}
	return env
}

func running(pid int) bool { return !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }

func TestSandbox(t *testing.T) {
	skipIfShort(t)
	t.Setenv("AWS_SESSION_TOKEN", "the user's")
	const note = "a \"quoted\" {{ note }}: #1"
	box, err := Start(t.Context(), Options{
		Dir:             filepath.Join(t.TempDir(), "it's a folder"),
		Controller:      []string{os.Args[0], playController},
		ControllerEnv:   map[string]string{"NOTE": note, "AWS_REGION": "eu-west-1", "KUBECONFIG": "/another"},
		AuditController: true,
		Progress:        t.Output(),
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = box.Stop() }) // its error is checked below
	env := awaitRun(t, box, 0)

	t.Run("the controller has its pod's variables and not the user's", func(t *testing.T) {
		for name, want := range map[string]string{
			"CLUSTER_NAME": ClusterName, "NOTE": note, "BIND_ADDRESS": "127.0.0.1", "AWS_ENDPOINT_URL": box.AWSEndpoint,
			"AWS_REGION": "us-east-1", "AWS_SESSION_TOKEN": "", "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		} {
			if env[name] != want {
				t.Errorf("%s is %q, want %q", name, env[name], want)
			}
		}
	})
	t.Run("its permissions are its ServiceAccount's, and its requests are counted", func(t *testing.T) {
		checkPermissions(t, env["KUBECONFIG"])
		if got, err := box.ControllerRequests(); err != nil || got != 2 {
			t.Errorf("counted %d requests (%v), want 2", got, err)
		}
	})
	t.Run("the env file sets up a shell", func(t *testing.T) {
		shell := exec.CommandContext(t.Context(), "/bin/sh", "-c", `. "$0" && kubectl get nodes -o name`, box.EnvFile())
		shell.Env = []string{"PATH=/nowhere"}
		if output, err := shell.CombinedOutput(); err != nil || string(output) != "node/system-1\nnode/system-2\n" {
			t.Errorf("got %q (%v), want the system nodes", output, err)
		}
	})
	t.Run("logs", func(t *testing.T) {
		want := "started as " + env["POD_NAME"] + "\n"
		if got := kubectl(t, box, "logs", "deployment/"+ControllerName); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		checkFile(t, box.ControllerLog(), want)
	})
	t.Run("port-forward", func(t *testing.T) { checkPortForward(t, box, env["POD_NAME"]) })
	t.Run("a killed controller is restarted", func(t *testing.T) {
		old := box.ControllerPID()
		if err := syscall.Kill(old, syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		if got := awaitRun(t, box, old)["POD_NAME"]; got != env["POD_NAME"] {
			t.Errorf("it runs as pod %s, want %s", got, env["POD_NAME"])
		}
	})
	t.Run("a rollout replaces the process and ignores the pod's command", func(t *testing.T) { checkRollout(t, box) })

	pid := box.ControllerPID()
	if err := box.Stop(); err != nil {
		t.Error(err)
	}
	if _, err := box.Kube.Discovery().ServerVersion(); err == nil || running(pid) {
		t.Error("the API server or the controller survived Stop")
	}
	if exists(box.EnvFile()) || exists(box.workspace.run()) || !exists(box.ControllerLog()) {
		t.Error("Stop should leave the logs and nothing else")
	}
}

func checkPermissions(t *testing.T, kubeconfig string) {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	core := kubernetes.NewForConfigOrDie(config).CoreV1()
	if _, err := core.Nodes().List(t.Context(), metav1.ListOptions{}); err != nil {
		t.Errorf("listing nodes: %v", err)
	}
	if _, err := core.Secrets("").List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("listing secrets: got %v, want Forbidden", err)
	}
}

func checkPortForward(t *testing.T, box *Sandbox, pod string) {
	t.Helper()
	forward := box.Kubectl(t.Context(), "--namespace", ControllerNamespace, "port-forward", "--address=127.0.0.1", pod, ":8080")
	output, err := forward.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := forward.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = forward.Wait() })
	var address string
	if _, err := fmt.Fscanf(bufio.NewReader(output), "Forwarding from %s", &address); err != nil {
		t.Fatal(err)
	}
	if env, err := fetchEnv(t.Context(), "http://"+address); err != nil || env["POD_NAME"] != pod {
		t.Errorf("reached pod %q (%v), want %s", env["POD_NAME"], err, pod)
	}
}

func checkRollout(t *testing.T, box *Sandbox) {
	t.Helper()
	old, trace := box.ControllerPID(), filepath.Join(t.TempDir(), "trace")
	kubectl(t, box, "patch", "deployment", ControllerName, "--patch", fmt.Sprintf(`{"spec": {"template": {"spec": {"containers": [
		{"name": "controller", "command": ["touch", %q], "env": [{"name": "NOTE", "value": "new"}]}]}}}}`, trace))
	env := awaitRun(t, box, old)
	if env["NOTE"] != "new" || running(old) || exists(trace) {
		t.Errorf("NOTE is %q; old process running: %v; command run: %v", env["NOTE"], running(old), exists(trace))
	}
	holder := kubectl(t, box, "get", "lease", leaderLease, "-o", "jsonpath={.spec.holderIdentity}")
	if !strings.HasPrefix(holder, env["POD_NAME"]+"_") {
		t.Errorf("the lease is held by %q, want pod %s", holder, env["POD_NAME"])
	}
}

func TestStartQuotesAControllerThatExits(t *testing.T) {
	skipIfShort(t)
	dir := t.TempDir()
	_, err := Start(t.Context(), Options{Dir: dir, Controller: []string{"/bin/sh", "-c", "echo no such flag; exit 2"}})
	if err == nil || !strings.Contains(err.Error(), "status 2") || !strings.Contains(err.Error(), "no such flag") {
		t.Errorf("got %v, want the controller's status and complaint", err)
	}
	if err := claim(t, dir).release(); err != nil {
		t.Error(err)
	}
}

func TestBadOptionsAreRefusedBeforeAnythingIsMade(t *testing.T) {
	for want, options := range map[string]Options{
		"cannot be negative": {BootDelay: -time.Second},
		"no-such-controller": {Controller: []string{"./no-such-controller"}},
	} {
		options.Dir = filepath.Join(t.TempDir(), "new")
		if _, err := Start(t.Context(), options); err == nil || !strings.Contains(err.Error(), want) || exists(options.Dir) {
			t.Errorf("got %v, want an error with %q and no folder", err, want)
		}
	}
}
