package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// writeFleet writes what kubectl would dump of a half-empty cluster: m5.2xlarge nodes with 20 pods each, in Deployments
// of 10. One Deployment in 40 has a PodDisruptionBudget that allows nothing, and another is not to be disrupted.
func writeFleet(w io.Writer, pods int) {
	const perNode, perApp, rarely = 20, 10, 40
	fmt.Fprintln(w, `{"apiVersion":"karpenter.sh/v1","kind":"NodePool","metadata":{"name":"default"},"spec":{"template":{"spec":{`+
		`"nodeClassRef":{"group":"karpenter.k8s.aws","kind":"EC2NodeClass","name":"default"},"requirements":[`+
		`{"key":"karpenter.k8s.aws/instance-family","operator":"In","values":["c5","m5","r5"]},`+
		`{"key":"karpenter.sh/capacity-type","operator":"In","values":["on-demand"]}]}}}}`)
	fmt.Fprintln(w, `{"apiVersion":"karpenter.k8s.aws/v1","kind":"EC2NodeClass","metadata":{"name":"default"},"spec":{"role":"node",`+
		`"amiSelectorTerms":[{"alias":"al2023@latest"}],"subnetSelectorTerms":[{"tags":{"a":"b"}}],"securityGroupSelectorTerms":[{"name":"nodes"}]},`+
		`"status":{"subnets":[{"id":"subnet-a","zone":"us-east-1a"},{"id":"subnet-b","zone":"us-east-1b"}]}}`)
	for i := range pods / perNode {
		labels := fmt.Sprintf(`"karpenter.sh/nodepool":"default","node.kubernetes.io/instance-type":"m5.2xlarge","karpenter.k8s.aws/instance-family":"m5",`+
			`"karpenter.sh/capacity-type":"on-demand","topology.kubernetes.io/zone":"us-east-1%c"`, 'a'+i%2)
		fmt.Fprintf(w, `{"apiVersion":"v1","kind":"Node","metadata":{"name":"node-%04[1]d","labels":{%[2]s,"karpenter.sh/initialized":"true"}},`+
			`"spec":{"providerID":"aws:///z/i-%[1]d"},"status":{"allocatable":{"cpu":"7910m","memory":"29Gi","pods":"58"},`+
			`"capacity":{"cpu":"8","memory":"31Gi","pods":"58"},"conditions":[{"type":"Ready","status":"True"}]}}`+"\n", i, labels)
		fmt.Fprintf(w, `{"apiVersion":"karpenter.sh/v1","kind":"NodeClaim","metadata":{"name":"claim-%04[1]d","labels":{%[2]s}},"spec":{"requirements":[],`+
			`"nodeClassRef":{"group":"karpenter.k8s.aws","kind":"EC2NodeClass","name":"default"}},"status":{"providerID":"aws:///z/i-%[1]d"}}`+"\n", i, labels)
	}
	for i := range pods {
		app, annotations := i/perApp, ""
		if app%rarely == 3 {
			annotations = `"karpenter.sh/do-not-disrupt":"true"`
		}
		if app%rarely == 0 && i%perApp == 0 {
			fmt.Fprintf(w, `{"apiVersion":"policy/v1","kind":"PodDisruptionBudget","metadata":{"name":"app%[1]d"},`+
				`"spec":{"maxUnavailable":0,"selector":{"matchLabels":{"app":"app%[1]d"}}}}`+"\n", app)
		}
		fmt.Fprintf(w, `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"app%[1]d-1-%[2]d","generateName":"app%[1]d-1-",`+
			`"labels":{"app":"app%[1]d","pod-template-hash":"1"},"annotations":{%[3]s},`+
			`"ownerReferences":[{"apiVersion":"apps/v1","kind":"ReplicaSet","name":"app%[1]d-1","uid":"u","controller":true}]},`+
			`"spec":{"nodeName":"node-%04[4]d","containers":[{"name":"a","image":"a","resources":{"requests":{"cpu":"%[5]dm","memory":"%[6]dMi"}}}]},`+
			`"status":{"phase":"Running"}}`+"\n", app, i%perApp, annotations, i/perNode, 100+app%7*40, 256+app%11*96)
	}
}

func fleetOf(pods int) *bytes.Buffer {
	var fleet bytes.Buffer
	writeFleet(&fleet, pods)
	return &fleet
}

func TestPlanOfADump(t *testing.T) {
	edit := filepath.Join(t.TempDir(), "edit.json")
	pool, _, _ := strings.Cut(fleetOf(0).String(), "\n")
	if err := os.WriteFile(edit, []byte(strings.Replace(pool, `"m5",`, "", 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	for golden, args := range map[string][]string{
		"fleet.txt":      {"-f", "-"},
		"fleet-edit.txt": {"--dump", "-", "-f", edit},
	} {
		got, stderr, code := runPlanCommand(t.Context(), fleetOf(60), args...)
		if code != 0 || stderr != "" {
			t.Fatalf("%s: exit status %d\n%s", golden, code, stderr)
		}
		checkPlanGolden(t, filepath.Join("testdata/plan", golden+".golden"), got)
	}
}

// BenchmarkPlanCluster times a plan that settles a running cluster and prices its blockers.
func BenchmarkPlanCluster(b *testing.B) {
	for _, pods := range []int{100, 1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(pods), func(b *testing.B) {
			fleet := fleetOf(pods).Bytes()
			for b.Loop() {
				if _, stderr, code := runPlanCommand(b.Context(), bytes.NewReader(fleet), "-f", "-"); code != 0 {
					b.Fatal(stderr)
				}
			}
		})
	}
}
