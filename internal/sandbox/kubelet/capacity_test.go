package kubelet

import (
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dovetail/dovetail/internal/catalog/data"
	"github.com/dovetail/dovetail/internal/sandbox/kubelet/userdata"
)

func testMachine(t testing.TB, name, instanceType string) Machine {
	t.Helper()
	types := data.Builtin().InstanceTypes
	i := slices.IndexFunc(types, func(it data.InstanceType) bool { return it.Name() == instanceType })
	if i < 0 {
		t.Fatalf("the catalog lacks %s", instanceType)
	}
	return Machine{
		ID: "i-" + name, Type: types[i].Info, Zone: "us-east-1a", DNSName: name,
		IPv4: netip.MustParseAddr("10.0.0.5"), Image: Image{OS: AL2023},
	}
}

func defaultSettings(machine Machine) *userdata.Settings {
	hardware := machine.hardware()
	return &userdata.Settings{Kubelet: userdata.DefaultKubelet(hardware.VCPUs, hardware.ENIPods)}
}

func TestAllocatable(t *testing.T) {
	const m5LargeMemory = 7801405 * kibibyte // 93% of 8 GiB
	for name, test := range map[string]struct {
		instanceType string
		change       func(*Machine, *userdata.Settings)
		resource     corev1.ResourceName
		want         int64 // in thousandths for CPU
	}{
		"cpu of a small type": {"m5.large", nil, "cpu", 1930},
		"cpu of a large type": {"m5.24xlarge", nil, "cpu", 95690},
		"pods":                {"m5.large", nil, "pods", 29},
		"memory":              {"m5.large", nil, "memory", m5LargeMemory - (574+100)*mebibyte},
		"disk":                {"m5.large", nil, "ephemeral-storage", 17*gibibyte - hiddenDisk*9/10},
		"pods per core":       {"m5.large", func(_ *Machine, s *userdata.Settings) { s.Kubelet.PodsPerCore = 3 }, "pods", 6},
		"huge pages": {"m5.large", func(_ *Machine, s *userdata.Settings) { s.HugePages2Mi = 2048 },
			"memory", m5LargeMemory - (574+100+4096)*mebibyte},
		"reservations add up": {"m5.large", func(_ *Machine, s *userdata.Settings) {
			s.Kubelet.SystemReserved, s.Kubelet.EvictionHard = map[string]string{"memory": "1Gi"}, map[string]string{"memory.available": "25%"}
		}, "memory", m5LargeMemory*3/4 - (574+1024)*mebibyte},
		"Bottlerocket's data disk": {"m5.large", func(m *Machine, s *userdata.Settings) {
			m.Image.OS, m.Disks, s.Kubelet.EvictionHard = Bottlerocket, []Disk{{"/dev/xvda", 4}, {"/dev/xvdb", 100}}, nil
		}, "ephemeral-storage", 99*gibibyte - hiddenDisk},
		"instance store": {"m5d.24xlarge", func(_ *Machine, s *userdata.Settings) { s.InstanceStore, s.Kubelet.EvictionHard = true, nil },
			"ephemeral-storage", 3600e9 - gibibyte - hiddenDisk},
	} {
		machine := testMachine(t, "a", test.instanceType)
		settings := defaultSettings(machine)
		if test.change != nil {
			test.change(&machine, settings)
		}
		_, allocatable, err := machine.resources(settings)
		if err != nil {
			t.Fatal(err)
		}
		quantity := allocatable.Name(test.resource, resource.DecimalSI)
		got := quantity.Value()
		if test.resource == corev1.ResourceCPU {
			got = quantity.MilliValue()
		}
		if got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}

func TestMemoryIsALittleAboveTheUsualEstimate(t *testing.T) {
	for _, record := range data.Builtin().InstanceTypes {
		machine := Machine{Type: record.Info}
		usable := float64(*record.Info.MemoryInfo.SizeInMiB)
		if machine.architecture() == "arm64" {
			usable -= 64
		}
		estimate := (usable - math.Ceil(usable*0.075)) * mebibyte
		if ratio := float64(machine.memoryBytes()) / estimate; ratio < 1 || ratio > 1.01 {
			t.Errorf("%s has %.4f of the estimate", record.Name(), ratio)
		}
	}
}

func TestImpossibleReservationsAreRefused(t *testing.T) {
	machine := testMachine(t, "a", "m5.large")
	for amount, want := range map[string]string{"9Gi": "the machine has only", "lots": "not a quantity", "-1": "not a quantity"} {
		settings := defaultSettings(machine)
		settings.Kubelet.KubeReserved["memory"] = amount
		if _, _, err := machine.resources(settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", amount, err, want)
		}
	}
}

func TestPluginsFindDevices(t *testing.T) {
	const nvidia = "nvcr.io/nvidia/k8s-device-plugin:v0.17.0"
	podENI := corev1.Container{Name: "aws-node", Env: []corev1.EnvVar{{Name: "ENABLE_POD_ENI", Value: "true"}}}
	for _, test := range []struct {
		instanceType, variant string
		container             corev1.Container
		want                  devices
	}{
		{"g4dn.12xlarge", "nvidia", corev1.Container{Image: nvidia}, devices{"nvidia.com/gpu": 4}},
		{"g4dn.12xlarge", "standard", corev1.Container{Image: nvidia}, nil},
		{"g4dn.12xlarge", "nvidia", corev1.Container{Image: "nvcr.io/nvidia/cuda"}, nil},
		{"inf2.xlarge", "neuron", corev1.Container{Image: "neuron/neuron-device-plugin:2"}, devices{"aws.amazon.com/neuron": 1, "aws.amazon.com/neuroncore": 2}},
		{"m5.large", "standard", podENI, devices{"vpc.amazonaws.com/pod-eni": 9}},
		{"t3.large", "standard", podENI, nil},
	} {
		machine := testMachine(t, "a", test.instanceType)
		machine.Image.Variant = test.variant
		got := machine.pluginDevices(&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{test.container}}})
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s, %s (-want +got):\n%s", test.instanceType, test.variant, diff)
		}
	}
}
