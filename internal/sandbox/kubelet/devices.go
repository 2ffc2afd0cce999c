package kubelet

import (
	"slices"
	"strings"

	"github.com/aws/amazon-vpc-resource-controller-k8s/pkg/aws/vpc"
	"github.com/aws/aws-sdk-go-v2/aws"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// devices counts extended resources.
type devices map[corev1.ResourceName]int

// devicePlugins recognizes a plugin by parts of its image's name.
var devicePlugins = []struct {
	image []string
	find  func(*Machine) devices
}{
	{[]string{"nvidia", "device-plugin"}, (*Machine).nvidiaGPUs},
	{[]string{"rocm", "device-plugin"}, func(m *Machine) devices { return devices{"amd.com/gpu": m.gpus("AMD")} }},
	{[]string{"habana", "device-plugin"}, func(m *Machine) devices { return devices{"habana.ai/gaudi": m.gpus("Habana")} }},
	{[]string{"neuron-device-plugin"}, (*Machine).neuronDevices},
	{[]string{"efa-k8s-device-plugin"}, func(m *Machine) devices { return devices{"vpc.amazonaws.com/efa": m.EFAInterfaces} }},
}

// builtInDevices returns the resources that appear without any plugin's pod.
func (m *Machine) builtInDevices() devices {
	switch {
	case m.Image.OS == Bottlerocket:
		return m.nvidiaGPUs()
	case m.isWindows():
		return devices{"vpc.amazonaws.com/PrivateIPv4Address": int(aws.ToInt32(m.Type.NetworkInfo.Ipv4AddressesPerInterface)) - 1}
	default:
		return nil
	}
}

// pluginDevices returns the resources that a running pod brings to its node.
func (m *Machine) pluginDevices(pod *corev1.Pod) devices {
	for i := range pod.Spec.Containers {
		container := &pod.Spec.Containers[i]
		for _, plugin := range devicePlugins {
			if !slices.ContainsFunc(plugin.image, func(part string) bool { return !strings.Contains(container.Image, part) }) {
				return plugin.find(m)
			}
		}
		if container.Name == "aws-node" && slices.Contains(container.Env, corev1.EnvVar{Name: "ENABLE_POD_ENI", Value: "true"}) {
			if limits := vpc.Limits[string(m.Type.InstanceType)]; limits != nil && limits.IsTrunkingCompatible {
				return devices{"vpc.amazonaws.com/pod-eni": limits.BranchInterface}
			}
		}
	}
	return nil
}

// standardVariant is the image without NVIDIA's drivers and, except for
// Bottlerocket, without Neuron's.
const standardVariant = "standard"

func (m *Machine) nvidiaGPUs() devices {
	if m.Image.Variant == standardVariant {
		return nil
	}
	return devices{"nvidia.com/gpu": m.gpus("NVIDIA")}
}

func (m *Machine) gpus(maker string) int {
	count := 0
	if m.Type.GpuInfo != nil {
		for _, gpu := range m.Type.GpuInfo.Gpus {
			if aws.ToString(gpu.Manufacturer) == maker {
				count += int(aws.ToInt32(gpu.Count))
			}
		}
	}
	return count
}

func (m *Machine) neuronDevices() devices {
	found := devices{}
	if m.Type.NeuronInfo != nil && (m.Image.Variant != standardVariant || m.Image.OS == Bottlerocket) {
		for _, device := range m.Type.NeuronInfo.NeuronDevices {
			count := int(aws.ToInt32(device.Count))
			found["aws.amazon.com/neuron"] += count
			if device.CoreInfo != nil {
				found["aws.amazon.com/neuroncore"] += count * int(aws.ToInt32(device.CoreInfo.Count))
			}
		}
	}
	return found
}

func advertiseDevices(status *corev1.NodeStatus, found devices) {
	for name, count := range found {
		if count > 0 && status.Capacity != nil && status.Allocatable != nil {
			quantity := *resource.NewQuantity(int64(count), resource.DecimalSI)
			status.Capacity[name], status.Allocatable[name] = quantity, quantity
		}
	}
}
