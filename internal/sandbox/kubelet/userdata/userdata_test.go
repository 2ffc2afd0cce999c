package userdata

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/pem"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

type readFunc func([]byte, Hardware) (*Settings, error)

var m5Large = Hardware{VCPUs: 2, ENIPods: 29}

const clusterOnly = `apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster: {name: c, apiServerEndpoint: "https://api", certificateAuthority: Q0E=, cidr: 10.100.0.0/16}
`

// mimeOf joins pairs of content type and body.
func mimeOf(pairs ...string) string {
	text := "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n"
	for i := 0; i < len(pairs); i += 2 {
		text += "--//\nContent-Type: " + pairs[i] + "\n\n" + pairs[i+1] + "\n"
	}
	return text + "--//--\n"
}

func gzipped(t *testing.T, text string) string {
	t.Helper()
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	if _, err := writer.Write([]byte(text)); err != nil || writer.Close() != nil {
		t.Fatal("could not compress", err)
	}
	return buffer.String()
}

func TestRead(t *testing.T) {
	taints := []corev1.Taint{{Key: "a", Value: "1", Effect: "NoSchedule"}, {Key: "b", Effect: "NoExecute"}}
	const flags = `--node-labels="team=x,zone.example/y=" --register-with-taints="a=1:NoSchedule,b:NoExecute" --max-pods=50`
	flagged := func(s *Settings) {
		s.Kubelet.Labels, s.Kubelet.Taints, s.Kubelet.MaxPods = map[string]string{"team": "x", "zone.example/y": ""}, taints, 50
	}
	const bootstrap = "/etc/eks/bootstrap.sh 'c' --apiserver-endpoint 'https://api' --b64-cluster-ca 'Q0E='"

	for name, test := range map[string]struct {
		read readFunc
		data string
		want func(*Settings)
	}{
		"bare NodeConfig": {ReadAL2023, clusterOnly + "  kubelet:\n    flags: ['" + flags + "']", flagged},
		"compressed":      {ReadAL2023, gzipped(t, clusterOnly), func(*Settings) {}},
		"NodeConfigs merge": {ReadAL2023, mimeOf(
			nodeConfigType, `{apiVersion: node.eks.aws/v1alpha1, kind: NodeConfig, spec: {cluster: {name: wrong}, kubelet: {
  config: {maxPods: 7, kubeReserved: {cpu: 1m}, registerWithTaints: [{key: old, value: old}, {key: old, value: old}]},
  flags: [--node-labels=team=x, "--eviction-hard=memory.available<5%"]}}}`,
			nodeConfigType, clusterOnly+`  instance: {localStorage: {strategy: RAID0}}
  kubelet:
    config: {maxPods: 50, registerWithTaints: [{key: a, value: "1", effect: NoSchedule}, {key: b, effect: NoExecute}]}
    flags: ['--node-labels="zone.example/y="']`,
		), func(s *Settings) {
			flagged(s)
			s.InstanceStore, s.Kubelet.KubeReserved["cpu"] = true, "1m"
			s.Kubelet.EvictionHard = map[string]string{"memory.available": "5%"}
		}},
		"scripts": {ReadAL2023, mimeOf(
			scriptType+`; charset="us-ascii"`, "#!/bin/bash\nsudo sysctl -w vm.nr_hugepages=2048\nsleep 3\nuntil curl x; do sleep 5; done",
			scriptType, "#!/bin/bash\nthis does not parse (",
			scriptType, "#!/bin/bash\n(\n sleep 180\n echo c > /proc/sysrq-trigger\n) >>/log 2>&1 &",
			nodeConfigType, clusterOnly,
		), func(s *Settings) { s.HugePages2Mi, s.Delay, s.CrashAfter = 2048, 3*time.Second, new(183*time.Second) }},
		"AL2": {ReadAL2, mimeOf(scriptType, "#!/bin/bash -xe\nexec > >(tee /log) 2>&1\n"+bootstrap+
			" \\\n--dns-cluster-ip '10.0.0.10' --use-max-pods false --local-disks raid0 --kubelet-extra-args '"+flags+"'\nsleep 9",
		), func(s *Settings) { flagged(s); s.InstanceStore = true }},
		"AL2 without the interface limit": {ReadAL2, "#!/bin/sh\n" + bootstrap + " --use-max-pods false", func(s *Settings) { s.Kubelet.MaxPods = 110 }},
		"Bottlerocket": {ReadBottlerocket, `[settings.kubernetes]
cluster-name = 'c'
api-server = 'https://api'
cluster-certificate = 'Q0E='
max-pods = 50
node-labels = {team = 'x', 'zone.example/y' = ''}
node-taints = {a = '1:NoSchedule', b = [':NoExecute']}
[settings.kernel.sysctl]
'vm.nr_hugepages' = '3'
[settings.bootstrap-commands.disks]
mode = 'always'
commands = [['apiclient', 'ephemeral-storage', 'init'], ['apiclient', 'ephemeral-storage', 'bind']]`,
			func(s *Settings) {
				flagged(s)
				s.InstanceStore, s.HugePages2Mi, s.Kubelet.KubeReserved["memory"] = true, 3, "805Mi"
			}},
		"Windows": {ReadWindows, "<powershell>\nWrite-Host \"it's me\"\n[string]$EKSBootstrapScriptFile = \"Start-EKSBootstrap.ps1\"\n" +
			"& $EKSBootstrapScriptFile -EKSClusterName 'c' `\n -APIServerEndpoint 'https://api' -Base64ClusterCA 'Q0E=' -Other 'it''s' -KubeletExtraArgs '" +
			flags + "'\n</powershell>", func(s *Settings) { flagged(s); s.Kubelet.KubeReserved["memory"] = "805Mi" }},
	} {
		t.Run(name, func(t *testing.T) {
			want := &Settings{ClusterName: "c", Endpoint: "https://api", CA: "Q0E=", Kubelet: Kubelet{
				Labels:       map[string]string{},
				MaxPods:      29,
				KubeReserved: map[string]string{"cpu": "70m", "memory": "574Mi", "ephemeral-storage": "1Gi"},
				EvictionHard: map[string]string{"memory.available": "100Mi", "nodefs.available": "10%"},
			}}
			test.want(want)
			got, err := test.read([]byte(test.data), m5Large)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("settings (-want +got):\n%s", diff)
			}
		})
	}
}

func TestReadSaysWhyAKubeletWouldNotStart(t *testing.T) {
	withKubelet := func(kubelet string) string { return clusterOnly + "  kubelet: " + kubelet }
	for want, test := range map[string]struct {
		read readFunc
		data string
	}{
		"there is no NodeConfig":         {ReadAL2023, "#!/bin/bash\n/etc/eks/bootstrap.sh c"},
		"spec.cluster.cidr":              {ReadAL2023, strings.Replace(clusterOnly, "10.100.0.0/16", `""`, 1)},
		"parsing NodeConfig":             {ReadAL2023, "[settings.kubernetes]\ncluster-name = 'c'"},
		"parsing MIME":                   {ReadAL2023, strings.TrimSuffix(mimeOf(nodeConfigType, clusterOnly), "--//--\n")},
		"may not set the label":          {ReadAL2023, withKubelet("{flags: [--node-labels=node-role.kubernetes.io/worker=]}")},
		`Invalid value: "$(x)"`:          {ReadAL2023, withKubelet("{flags: ['--node-labels=a=$(x)']}")},
		`taint "a=1" has no effect`:      {ReadAL2023, withKubelet("{flags: [--register-with-taints=a=1]}")},
		"quote is never closed":          {ReadAL2023, withKubelet(`{flags: ['--node-labels="a=b']}`)},
		"has no grace period":            {ReadAL2023, withKubelet("{config: {evictionSoft: {memory.available: 1Gi}}}")},
		"no script calls":                {ReadAL2, clusterOnly},
		"parsing shell script":           {ReadAL2, "#!/bin/sh\n/etc/eks/bootstrap.sh 'c"},
		"parsing TOML":                   {ReadBottlerocket, clusterOnly},
		"there is no <powershell> block": {ReadWindows, clusterOnly},
		"does not call":                  {ReadWindows, "<powershell>\n# & Start-EKSBootstrap.ps1\n</powershell>"},
	} {
		if _, err := test.read([]byte(test.data), m5Large); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestCheckCluster(t *testing.T) {
	certificate := func(content string) []byte {
		return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte(content)})
	}
	ours, other := base64.StdEncoding.EncodeToString(certificate("ours")), base64.StdEncoding.EncodeToString(certificate("other"))
	bundle := base64.StdEncoding.EncodeToString(append(certificate("other"), certificate("ours")...))
	if err := (&Settings{ClusterName: "c", Endpoint: "https://API/", CA: bundle}).CheckCluster("c", "https://api", certificate("ours")); err != nil {
		t.Errorf("the right cluster was refused: %v", err)
	}
	for want, settings := range map[string]Settings{
		`name is "d"`:               {ClusterName: "d", Endpoint: "https://api", CA: ours},
		`endpoint is "https://ipa"`: {ClusterName: "c", Endpoint: "https://ipa", CA: ours},
		"not the cluster's":         {ClusterName: "c", Endpoint: "https://api", CA: other},
		"not base64":                {ClusterName: "c", Endpoint: "https://api", CA: string(certificate("ours"))},
		"missing":                   {ClusterName: "c", Endpoint: "https://api"},
	} {
		if err := settings.CheckCluster("c", "https://api", certificate("ours")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(mimeOf(scriptType, "#!/bin/sh\nX=${Y:-$((1+2))}; /etc/eks/bootstrap.sh \"$X\" ${X/a/b} ${X:1:2} <(a)", nodeConfigType, clusterOnly))
	f.Add("#!/bin/sh\ndeclare -a X=(a b); echo ${X[1]} ${!X} ${#X} ${X@Q} $'a\\n' ~ > /f")
	f.Add("<powershell>\n& $EKSBootstrapScriptFile -KubeletExtraArgs '--max-pods=1'\n</powershell>")
	f.Add("[settings.kubernetes.node-taints]\na = [1]")
	f.Fuzz(func(t *testing.T, data string) {
		for _, read := range []readFunc{ReadAL2, ReadAL2023, ReadBottlerocket, ReadWindows} {
			if settings, err := read([]byte(data), m5Large); err == nil && (settings.Delay < 0 || settings.Kubelet.MaxPods < 0) {
				t.Errorf("accepted %+v", settings)
			}
		}
	})
}
