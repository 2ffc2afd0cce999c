package doctor_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"k8s.io/client-go/rest"

	"github.com/dovetail/dovetail/api/crds"
	"github.com/dovetail/dovetail/internal/aws/awstest"
	"github.com/dovetail/dovetail/internal/doctor"
	"github.com/dovetail/dovetail/internal/sandbox/awssim"
	"github.com/dovetail/dovetail/internal/sandbox/controlplane"
	"github.com/dovetail/dovetail/internal/sandbox/controlplane/planetest"
)

// world is a bare API server that holds a healthy installation, and an account to match.
type world struct {
	*awstest.Account
	t       *testing.T
	plane   *controlplane.ControlPlane
	kubectl string
	caller  awssim.Caller

	mu sync.Mutex
	// writes are doctor's requests that could change something.
	writes    []string
	examining bool
}

func startWorld(t *testing.T) *world {
	plane, programs := planetest.Start(t, controlplane.Options{CRDs: crds.All()})
	w := &world{t: t, plane: plane, kubectl: programs.Kubectl}
	w.sh("kubectl apply -f internal/doctor/testdata/installed.yaml",
		`kubectl patch -n kube-system deployment karpenter --subresource=status -p '{"status":{"replicas":1,"readyReplicas":1}}'`)
	return w
}

// run gives a test a new account. Tests put the cluster back as they found it.
func (w *world) run(name string, test func(t *testing.T)) {
	parent := w.t
	parent.Run(name, func(t *testing.T) {
		w.t, w.caller = t, awssim.Controller
		w.Account = awstest.New(t, awssim.Options{OnCall: func(call awssim.Call) {
			_, action, _ := strings.Cut(call.Action, ":")
			if !call.DryRun && !slices.ContainsFunc([]string{"Describe", "Get", "List"}, func(verb string) bool { return strings.HasPrefix(action, verb) }) {
				w.noteWrite(call.Action)
			}
		}})
		test(t)
	})
	w.t = parent
}

func (w *world) noteWrite(request string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.examining {
		w.writes = append(w.writes, request)
	}
}

func (w *world) setExamining(on bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.examining = on
}

// sh runs commands as a person would, in the source folder.
func (w *world) sh(commands ...string) {
	w.t.Helper()
	script := `kubectl() { "$PROGRAM" "$@"; }` + "\n" + strings.Join(commands, "\n")
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir, cmd.Env = "../..", []string{"PROGRAM=" + w.kubectl, "KUBECONFIG=" + w.plane.Kubeconfig(), "HOME=" + filepath.Dir(w.plane.Kubeconfig())}
	if out, err := cmd.CombinedOutput(); err != nil {
		w.t.Fatalf("%q: %v\n%s", commands, err, out)
	}
}

// deny takes actions from the controller's role.
func (w *world) deny(actions ...string) {
	w.t.Helper()
	policy := fmt.Sprintf(`{"Version":"2012-10-17","Statement":[{"Effect":"Deny","Action":["%s"],"Resource":"*"}]}`, strings.Join(actions, `","`))
	if _, err := iam.NewFromConfig(w.Config(awssim.Admin)).PutRolePolicy(w.t.Context(), &iam.PutRolePolicyInput{
		RoleName: new(w.ControllerRole()), PolicyName: new("deny"), PolicyDocument: &policy,
	}); err != nil {
		w.t.Fatal(err)
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// examine runs doctor, and fails the test if that could have changed anything.
func (w *world) examine(adjust ...func(*doctor.Options)) *doctor.Report {
	w.t.Helper()
	options := doctor.Options{Config: rest.CopyConfig(w.plane.Config), Kubectl: []string{"kubectl"}, Clock: w.Clock, Progress: func(string) {}}
	options.AWS = func(context.Context, string) (aws.Config, error) {
		if w.caller == "" {
			return aws.Config{}, errors.New("no credentials")
		}
		return w.Config(w.caller), nil
	}
	options.Config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method != http.MethodGet && !strings.HasSuffix(r.URL.Path, "/subjectaccessreviews") {
				w.noteWrite(r.Method + " " + r.URL.Path)
			}
			return next.RoundTrip(r)
		})
	})
	for _, change := range adjust {
		change(&options)
	}
	w.setExamining(true)
	report := doctor.Run(w.t.Context(), options)
	if w.setExamining(false); len(w.writes) > 0 {
		w.t.Fatalf("doctor made the requests %q", w.writes)
	}
	return report
}

// expect takes findings as "status check part of the message". The report may have no other failure or warning.
// It returns the commands of the expected ones.
func (w *world) expect(report *doctor.Report, wanted ...string) (commands []string) {
	w.t.Helper()
	var table strings.Builder
	if err := doctor.WriteTable(&table, report); err != nil {
		w.t.Fatal(err)
	}
	w.t.Log("\n" + table.String())
	for _, f := range report.Findings {
		at := slices.IndexFunc(wanted, func(want string) bool {
			part, matches := strings.CutPrefix(want, fmt.Sprint(f.Status, " ", f.Check, " "))
			return matches && strings.Contains(f.Message, part)
		})
		bad := f.Status == doctor.Failed || f.Status == doctor.Warning
		if at >= 0 {
			wanted, commands = slices.Delete(wanted, at, at+1), append(commands, f.Commands...)
		}
		if bad && (at < 0 || f.Fix == "") {
			w.t.Errorf("not expected, or without a fix: %+v", f)
		}
	}
	if len(wanted) > 0 {
		w.t.Errorf("not found: %q", wanted)
	}
	return commands
}
