package catalog

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/dovetail/dovetail/internal/engine"
)

// Measurement is what a real node showed of its instance type. It replaces the
// prediction, which cannot see the kernel's share of memory or what user data
// reserves. The zero value changes nothing.
type Measurement struct {
	Capacity, Allocatable engine.Resources
	// Attachments are the limits on the node's CSINode, by driver.
	Attachments map[string]int64
}

// Measure reads a registered node. Device counts are left out, because their
// plugins start long after the kubelet.
func Measure(node *corev1.Node) Measurement {
	capacity, allocatable := Resources(node.Status.Capacity), Resources(node.Status.Allocatable)
	if capacity[engine.Memory] == 0 || allocatable[engine.Memory] == 0 {
		return Measurement{}
	}
	maps.DeleteFunc(capacity, func(name string, amount int64) bool {
		return amount == 0 || name != engine.Memory && !IsHugePages(name)
	})
	maps.DeleteFunc(allocatable, func(name string, amount int64) bool {
		switch name {
		case engine.CPU, engine.Memory, engine.Pods, engine.EphemeralStorage:
			return amount == 0
		default:
			return amount == 0 || !IsHugePages(name)
		}
	})
	return Measurement{Capacity: capacity, Allocatable: allocatable}
}

// IsHugePages reports whether a resource is carved out of the node's memory.
func IsHugePages(resource string) bool {
	return strings.HasPrefix(resource, corev1.ResourceHugePagesPrefix)
}

// Lowest merges the measurements of two nodes into one that both live up to.
func (m Measurement) Lowest(other Measurement) Measurement {
	return Measurement{
		Capacity:    lowest(m.Capacity, other.Capacity),
		Allocatable: lowest(m.Allocatable, other.Allocatable),
		Attachments: lowest(m.Attachments, other.Attachments),
	}
}

func lowest(a, b map[string]int64) map[string]int64 {
	merged := make(map[string]int64, len(a))
	maps.Copy(merged, a)
	for name, amount := range b {
		if known, ok := merged[name]; !ok || amount < known {
			merged[name] = amount
		}
	}
	return merged
}

// Equal reports whether two measurements say the same.
func (m Measurement) Equal(other Measurement) bool {
	return maps.Equal(m.Capacity, other.Capacity) && maps.Equal(m.Allocatable, other.Allocatable) &&
		maps.Equal(m.Attachments, other.Attachments)
}

func (m Measurement) correct(shape *engine.Shape) {
	maps.Copy(shape.Capacity, m.Capacity)
	maps.Copy(shape.Allocatable, m.Allocatable)
	if len(m.Attachments) > 0 {
		// Shapes share the predicted map.
		attachments := map[string]int64{}
		maps.Copy(attachments, shape.Attachments)
		maps.Copy(attachments, m.Attachments)
		shape.Attachments = attachments
	}
}
