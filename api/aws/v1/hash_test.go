package v1

import (
	"testing"

	"sigs.k8s.io/yaml"
)

func classFrom(t *testing.T, spec string) *EC2NodeClass {
	t.Helper()
	class := &EC2NodeClass{}
	if err := yaml.UnmarshalStrict([]byte(spec), &class.Spec); err != nil {
		t.Fatal(err)
	}
	return class
}

const plainClass = `
role: node
amiSelectorTerms: [{alias: al2023@latest}]
metadataOptions: {httpEndpoint: enabled, httpProtocolIPv6: disabled, httpPutResponseHopLimit: 1, httpTokens: required}`

const fullClass = `
amiSelectorTerms:
- {alias: bottlerocket@latest}
placementGroupSelector: {name: group}
associatePublicIPAddress: false
userData: ''
instanceProfile: profile
tags: {team: a}
kubelet:
  clusterDNS: [10.0.0.10]
  maxPods: 0
  podsPerCore: 4
  systemReserved: {cpu: '1'}
  kubeReserved: {}
  evictionHard: {memory.available: 5%}
  evictionSoft: {memory.available: 10%}
  evictionSoftGracePeriod: {memory.available: 90s}
  evictionMaxPodGracePeriod: 30
  imageGCHighThresholdPercent: 80
  imageGCLowThresholdPercent: 50
  cpuCFSQuota: true
blockDeviceMappings:
- deviceName: /dev/xvdb
  rootVolume: true
  ebs: {deleteOnTermination: true, encrypted: false, iops: 3000, kmsKeyID: key, snapshotID: snap-1, throughput: 125, volumeInitializationRate: 100,
    volumeSize: 2048Gi, volumeType: gp3}
instanceStorePolicy: RAID0
networkInterfaces:
- {networkCardIndex: 0, deviceIndex: 0, interfaceType: interface}
- {networkCardIndex: 1, deviceIndex: 1, interfaceType: efa-only}
detailedMonitoring: true
metadataOptions: {httpEndpoint: enabled, httpProtocolIPv6: disabled, httpPutResponseHopLimit: 2, httpTokens: required}
connectionTracking: {tcpEstablishedTimeout: 600, udpStreamTimeout: 90, udpTimeout: 30}
context: c
cpuOptions: {nestedVirtualization: enabled}`

const caBundle = "Q0E="

// The values are those of Karpenter v1.14.1. If one changes, a takeover drifts every node.
func TestHashMatchesKarpenter(t *testing.T) {
	for spec, want := range map[string]string{plainClass: "18415161096655864045", fullClass: "1395303135967046253"} {
		if got := classFrom(t, spec).Hash(caBundle); got != want {
			t.Errorf("hash = %s, want %s, for %s", got, want, spec)
		}
	}
}

func TestHashIgnoresSelectorsAndAnImpliedFamily(t *testing.T) {
	class := classFrom(t, plainClass)
	want := class.Hash(caBundle)
	class.Spec.AMIFamily = new(AMIFamilyAL2023)
	class.Spec.AMISelectorTerms = []AMISelectorTerm{{ID: "ami-1"}}
	class.Spec.SubnetSelectorTerms = []SubnetSelectorTerm{{ID: "subnet-1"}}
	class.Spec.IPPrefixCount = new(int32(2))
	if got := class.Hash(caBundle); got != want {
		t.Errorf("hash went from %s to %s", want, got)
	}
}
