package userdata

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	cliflag "k8s.io/component-base/cli/flag"
	kubeletapis "k8s.io/kubelet/pkg/apis"
)

// Kubelet is the part of a KubeletConfiguration that shows on the Node, or that
// can keep the kubelet from starting.
type Kubelet struct {
	Labels                  map[string]string `json:"-"`
	Taints                  []corev1.Taint    `json:"registerWithTaints"`
	MaxPods                 int64             `json:"maxPods"`
	PodsPerCore             int64             `json:"podsPerCore"`
	KubeReserved            map[string]string `json:"kubeReserved"`
	SystemReserved          map[string]string `json:"systemReserved"`
	EvictionHard            map[string]string `json:"evictionHard"`
	EvictionSoft            map[string]string `json:"evictionSoft"`
	EvictionSoftGracePeriod map[string]string `json:"evictionSoftGracePeriod"`
}

// UpstreamMaxPods is the kubelet's own default.
const UpstreamMaxPods = 110

// DefaultKubelet returns the configuration that the images start from, with
// memory reserved for the given number of pods.
func DefaultKubelet(vCPUs, pods int64) Kubelet {
	return Kubelet{
		Labels:  map[string]string{},
		MaxPods: pods,
		KubeReserved: map[string]string{
			"cpu":               fmt.Sprintf("%dm", reservedMillicores(vCPUs)),
			"memory":            fmt.Sprintf("%dMi", 255+11*pods),
			"ephemeral-storage": "1Gi",
		},
		EvictionHard: map[string]string{"memory.available": "100Mi", "nodefs.available": "10%"},
	}
}

// reservedMillicores is 6% of the first core, 1% of the second, 0.5% of the next
// two and 0.25% of the others.
func reservedMillicores(vCPUs int64) int64 {
	cores := func(from, to int64) int64 { return max(0, min(vCPUs, to)-from) }
	return 60*cores(0, 1) + 10*cores(1, 2) + 5*cores(2, 4) + 5*cores(4, vCPUs)/2
}

// applyFlags lays a command line over the configuration. As in the kubelet, a
// flag replaces a whole map.
func (k *Kubelet) applyFlags(commandLine string) error {
	args, err := splitWords(commandLine, systemdQuoting)
	if err != nil {
		return fmt.Errorf("kubelet flags: %w", err)
	}
	flags := pflag.NewFlagSet("kubelet", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.Int64Var(&k.MaxPods, "max-pods", k.MaxPods, "")
	flags.Int64Var(&k.PodsPerCore, "pods-per-core", k.PodsPerCore, "")
	flags.Var(cliflag.NewMapStringString(&k.Labels), "node-labels", "")
	flags.Var(cliflag.NewMapStringString(&k.KubeReserved), "kube-reserved", "")
	flags.Var(cliflag.NewMapStringString(&k.SystemReserved), "system-reserved", "")
	flags.Var(cliflag.NewLangleSeparatedMapStringString(&k.EvictionHard), "eviction-hard", "")
	flags.Var(cliflag.NewLangleSeparatedMapStringString(&k.EvictionSoft), "eviction-soft", "")
	flags.Var(cliflag.NewMapStringString(&k.EvictionSoftGracePeriod), "eviction-soft-grace-period", "")
	flags.Func("register-with-taints", "", k.setTaints)
	if err := flags.Parse(args); err != nil {
		return fmt.Errorf("kubelet flags: %w", err)
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("kubelet flags: stray argument %q", flags.Arg(0))
	}
	return nil
}

func (k *Kubelet) setTaints(list string) error {
	k.Taints = nil
	if list == "" {
		return nil
	}
	for text := range strings.SplitSeq(list, ",") {
		if err := k.addTaint(text); err != nil {
			return err
		}
	}
	return nil
}

// addTaint parses key[=value]:Effect. The API server validates the parts.
func (k *Kubelet) addTaint(text string) error {
	pair, effect, ok := strings.Cut(text, ":")
	if !ok {
		return fmt.Errorf("taint %q has no effect", text)
	}
	key, value, _ := strings.Cut(pair, "=")
	k.Taints = append(k.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
	return nil
}

// validate returns the reasons for which the kubelet would refuse to start.
func (k *Kubelet) validate() error {
	errs := []error{metavalidation.ValidateLabels(k.Labels, field.NewPath("node-labels")).ToAggregate()}
	for _, key := range slices.Sorted(maps.Keys(k.Labels)) {
		if isKubernetesLabel(key) && !kubeletapis.IsKubeletLabel(key) {
			errs = append(errs, fmt.Errorf("a kubelet may not set the label %q", key))
		}
	}
	for _, signal := range slices.Sorted(maps.Keys(k.EvictionSoft)) {
		if _, ok := k.EvictionSoftGracePeriod[signal]; !ok {
			errs = append(errs, fmt.Errorf("the soft eviction threshold %q has no grace period", signal))
		}
	}
	if k.MaxPods < 0 || k.PodsPerCore < 0 {
		errs = append(errs, errors.New("maxPods and podsPerCore must not be negative"))
	}
	return errors.Join(errs...)
}

func isKubernetesLabel(key string) bool {
	domain, _, ok := strings.Cut(key, "/")
	return ok && (strings.HasSuffix("."+domain, ".kubernetes.io") || strings.HasSuffix("."+domain, ".k8s.io"))
}
