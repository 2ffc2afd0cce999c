package schema_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

var class = subject{path: []string{"spec"}, yaml: `
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
spec:
  role: node
  amiFamily: AL2023
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{tags: {"*": "*"}}]
  securityGroupSelectorTerms: [{tags: {"*": "*"}}]
`}

func TestClassIdentity(t *testing.T) {
	class.accepts(t, ``, `role: null, instanceProfile: profile`)
	class.refuses(t, "one of role and instanceProfile", `instanceProfile: profile`, `role: null`)
	class.refuses(t, "spec.role", `role: ""`)
	class.refuses(t, "spec.instanceProfile", `role: null, instanceProfile: ""`)

	stored := class.create(t, ``)
	for _, change := range []string{
		`spec: {role: other}`,
		`spec: {role: null, instanceProfile: profile}`,
		`spec: {instanceProfile: other}`,
		`spec: {role: node, instanceProfile: null}`,
	} {
		if err := patch(t, stored, change); err != nil {
			t.Errorf("%s: %v", change, err)
		}
	}
}

func TestClassAMIFamily(t *testing.T) {
	families := []string{"AL2", "AL2023", "Bottlerocket", "Windows2019", "Windows2022", "Windows2025"}
	byID := `amiSelectorTerms: [{id: ami-0123456789abcdef}], amiFamily: %s`
	class.accepts(t, each(byID, append(families, "Custom")...)...)
	class.refuses(t, "spec.amiFamily", each(byID, "Ubuntu", "al2023")...)
	class.refuses(t, "amiFamily is required", each(byID, "null")...)

	for _, aliased := range families {
		byAlias := `amiSelectorTerms: [{alias: ` + strings.ToLower(aliased) + `@latest}], amiFamily: %s`
		class.accepts(t, each(byAlias, aliased, "Custom", "null")...)
		for _, other := range families {
			if other != aliased {
				class.refuses(t, "amiFamily must be Custom or the family of the alias", fmt.Sprintf(byAlias, other))
			}
		}
	}
}

func TestClassAlias(t *testing.T) {
	class.accepts(t,
		`amiFamily: AL2, amiSelectorTerms: [{alias: al2@v20240625}]`,
		`amiFamily: AL2023, amiSelectorTerms: [{alias: al2023@v20240625}]`,
		`amiFamily: Bottlerocket, amiSelectorTerms: [{alias: bottlerocket@1.10.0}]`,
	)
	alias := `amiFamily: null, amiSelectorTerms: [{alias: %q}]`
	class.refuses(t, "spec.amiSelectorTerms[0].alias", each(alias,
		"@latest", "al2023", "al2023@", "al2023-latest", "ubuntu@latest", "AL2023@latest", "al2023@"+strings.Repeat("1", 24))...)
	class.refuses(t, "version latest for Windows", each(alias, "windows2019@v1.0.0", "windows2022@v1.0.0", "windows2025@v1.0.0")...)
}

func TestClassTags(t *testing.T) {
	class.accepts(t, `tags: {}`, `tags: {empty: ""}`,
		`tags: {karpenter.sh/custom-key: v, karpenter.sh/managed: "true", kubernetes.io/role/key: v}`)
	class.refuses(t, "spec.tags", each(`tags: {%q: v}`, "", "karpenter.sh/nodepool", "karpenter.sh/nodeclaim",
		"karpenter.k8s.aws/ec2nodeclass", "kubernetes.io/cluster/test", "eks:eks-cluster-name")...)
}

func TestClassMetadataOptions(t *testing.T) {
	options := class.at("metadataOptions")
	options.accepts(t, `httpEndpoint: disabled, httpProtocolIPv6: enabled, httpPutResponseHopLimit: 34, httpTokens: optional`)
	for _, name := range []string{"httpEndpoint", "httpProtocolIPv6", "httpTokens"} {
		options.refuses(t, "spec.metadataOptions."+name, name+": test")
	}
	options.between(t, "spec.metadataOptions.httpPutResponseHopLimit", `httpPutResponseHopLimit: %d`, 1, 64)
	options.refuses(t, "spec.metadataOptions.httpPutResponseHopLimit", `httpPutResponseHopLimit: -5`)
}

func TestClassDefaults(t *testing.T) {
	const want = `
role: node
amiFamily: AL2023
amiSelectorTerms: [{alias: al2023@latest}]
subnetSelectorTerms: [{tags: {"*": "*"}}]
securityGroupSelectorTerms: [{tags: {"*": "*"}}]
metadataOptions: {httpEndpoint: enabled, httpProtocolIPv6: disabled, httpPutResponseHopLimit: %d, httpTokens: required}`
	wantField(t, class.create(t, ``), "spec", fmt.Sprintf(want, 1))
	stored := class.create(t, `metadataOptions: {httpPutResponseHopLimit: 2}`)
	wantField(t, stored, "spec", fmt.Sprintf(want, 2))

	const reservation = `id: cr-1, availabilityZone: z, instanceType: t, instanceMatchCriteria: open, ownerID: "012345678901"`
	if err := kube.Status().Patch(t.Context(), stored, mergePatch(t, `status: {capacityReservations: [{`+reservation+`}]}`)); err != nil {
		t.Fatal(err)
	}
	wantField(t, stored, "status", `capacityReservations: [{`+reservation+`, reservationType: default, state: active}]`)
}

func TestClassBlockDevices(t *testing.T) {
	const two = `blockDeviceMappings: [{deviceName: a, rootVolume: true, ebs: {volumeSize: 500G}}, {deviceName: b, rootVolume: %t, ebs: {volumeSize: 50T}}]`
	class.accepts(t, fmt.Sprintf(two, false), `blockDeviceMappings: []`, `blockDeviceMappings: [{deviceName: a}]`)
	class.refuses(t, "rootVolume", fmt.Sprintf(two, true))
	class.holdsAtMost(t, "spec.blockDeviceMappings", `blockDeviceMappings: [%s]`, `{deviceName: d#}`, 50)

	const size = `blockDeviceMappings: [{ebs: {volumeSize: %s}}]`
	class.accepts(t, each(size, "1G", "58G", "64000G", "1Gi", "59000Gi", "1T", "45T", "64T", "1Ti", "18Ti", "49Ti", "58Ti")...)
	class.refuses(t, "ebs.volumeSize", each(size, `"0"`, "20", "1m", "512Mi", "1.5Gi", "0Gi", "Ti", "64001G", "59001Gi", "65T", "100T", "59Ti")...)

	const ebs = `blockDeviceMappings: [{ebs: {%s}}]`
	class.accepts(t, each(ebs, `snapshotID: snap-1`,
		`volumeSize: 20Gi, iops: 3000, throughput: 125, encrypted: true, kmsKeyID: key, deleteOnTermination: false`)...)
	class.refuses(t, "volumeSize is required", each(ebs, ``, `volumeType: gp3`)...)
	class.refuses(t, "volumeInitializationRate needs a snapshotID", each(ebs,
		`volumeSize: 20Gi, volumeInitializationRate: 100`, `snapshotID: "", volumeInitializationRate: 100`)...)
	class.between(t, "ebs.volumeInitializationRate", fmt.Sprintf(ebs, `snapshotID: snap-1, volumeInitializationRate: %d`), 100, 300)

	volumeType := fmt.Sprintf(ebs, `volumeSize: 20Gi, volumeType: %s`)
	class.accepts(t, each(volumeType, "standard", "io1", "io2", "gp2", "gp3", "sc1", "st1")...)
	class.refuses(t, "ebs.volumeType", each(volumeType, "gp4")...)
}

func TestClassNetworkInterfaces(t *testing.T) {
	at := func(card, device int, kind string) string {
		return fmt.Sprintf(`{networkCardIndex: %d, deviceIndex: %d, interfaceType: %s}`, card, device, kind)
	}
	list := func(items ...string) string { return "networkInterfaces: [" + strings.Join(items, ", ") + "]" }
	primary := at(0, 0, "interface")

	class.accepts(t, list(), list(primary), list(primary, at(0, 1, "efa-only"), at(1, 0, "efa-only"), at(1, 1, "interface")))
	class.refuses(t, "must include networkCardIndex 0", list(at(0, 1, "interface")), list(at(0, 0, "efa-only")))
	class.refuses(t, "must not repeat", list(primary, primary), list(primary, at(0, 0, "efa-only")))
	class.refuses(t, "only one interfaceType efa-only", list(primary, at(1, 0, "efa-only"), at(1, 1, "efa-only")))
	class.refuses(t, "networkInterfaces[1].networkCardIndex", list(primary, at(-1, 0, "interface")))
	class.refuses(t, "networkInterfaces[1].deviceIndex", list(primary, at(0, -1, "interface")), list(primary, `{networkCardIndex: 1, interfaceType: interface}`))
	class.refuses(t, "networkInterfaces[1].interfaceType", list(primary, at(0, 1, "efa")))
	// The pairwise rules must stay within the server's cost limit on the longest list.
	class.holdsAtMost(t, "spec.networkInterfaces", list(primary, "%s"), `{networkCardIndex: 1#, deviceIndex: 0, interfaceType: efa-only}`, 149)
}

func TestClassOptions(t *testing.T) {
	class.accepts(t, `userData: ""`, `userData: "#!/bin/sh", context: c, associatePublicIPAddress: false, detailedMonitoring: true`,
		`instanceStorePolicy: RAID0`, `cpuOptions: {}`, `cpuOptions: {nestedVirtualization: enabled}`)
	class.refuses(t, "spec.instanceStorePolicy", `instanceStorePolicy: RAID1`)
	class.refuses(t, "spec.cpuOptions.nestedVirtualization", `cpuOptions: {nestedVirtualization: maybe}`)
	class.between(t, "ipPrefixCount", `ipPrefixCount: %d`, 0, math.MaxInt32)

	class.refuses(t, "spec.connectionTracking", `connectionTracking: {}`)
	tracking := class.at("connectionTracking")
	tracking.between(t, "tcpEstablishedTimeout", `tcpEstablishedTimeout: %d`, 60, 432000)
	tracking.between(t, "udpStreamTimeout", `udpStreamTimeout: %d`, 60, 180)
	tracking.between(t, "udpTimeout", `udpTimeout: %d`, 30, 60)
}
