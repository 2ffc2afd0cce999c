package userdata

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/pelletier/go-toml/v2"
)

type bottlerocketConfig struct {
	Settings struct {
		Kubernetes struct {
			ClusterName string            `toml:"cluster-name"`
			APIServer   string            `toml:"api-server"`
			Certificate string            `toml:"cluster-certificate"`
			MaxPods     int64             `toml:"max-pods"`
			Labels      map[string]string `toml:"node-labels"`
			// Each taint is a "value:Effect" or a list of them.
			Taints                  map[string]any    `toml:"node-taints"`
			KubeReserved            map[string]string `toml:"kube-reserved"`
			SystemReserved          map[string]string `toml:"system-reserved"`
			EvictionHard            map[string]string `toml:"eviction-hard"`
			EvictionSoft            map[string]string `toml:"eviction-soft"`
			EvictionSoftGracePeriod map[string]string `toml:"eviction-soft-grace-period"`
		} `toml:"kubernetes"`
		Kernel struct {
			Sysctl map[string]string `toml:"sysctl"`
		} `toml:"kernel"`
		BootstrapCommands map[string]struct {
			Commands [][]string `toml:"commands"`
			Mode     string     `toml:"mode"`
		} `toml:"bootstrap-commands"`
	} `toml:"settings"`
}

// ReadBottlerocket reads Bottlerocket's TOML settings.
func ReadBottlerocket(data []byte, hardware Hardware) (*Settings, error) {
	data, err := inflate(data)
	if err != nil {
		return nil, err
	}
	var config bottlerocketConfig
	if err := toml.Unmarshal(data, &config); err != nil {
		return nil, fmt.Errorf("parsing TOML: %w", err)
	}

	given := config.Settings.Kubernetes
	kubelet := DefaultKubelet(hardware.VCPUs, cmp.Or(given.MaxPods, hardware.ENIPods))
	maps.Copy(kubelet.Labels, given.Labels)
	maps.Copy(kubelet.KubeReserved, given.KubeReserved)
	kubelet.SystemReserved = given.SystemReserved
	kubelet.EvictionSoft, kubelet.EvictionSoftGracePeriod = given.EvictionSoft, given.EvictionSoftGracePeriod
	if len(given.EvictionHard) > 0 {
		kubelet.EvictionHard = given.EvictionHard
	}
	for _, key := range slices.Sorted(maps.Keys(given.Taints)) {
		values, ok := given.Taints[key].([]any)
		if !ok {
			values = []any{given.Taints[key]}
		}
		for _, value := range values {
			if err := kubelet.addTaint(fmt.Sprint(key, "=", value)); err != nil {
				return nil, err
			}
		}
	}

	s := &Settings{
		ClusterName:   given.ClusterName,
		Endpoint:      given.APIServer,
		CA:            given.Certificate,
		Kubelet:       kubelet,
		InstanceStore: config.runsEphemeralStorage("init") && config.runsEphemeralStorage("bind"),
	}
	for name, value := range config.Settings.Kernel.Sysctl {
		s.setSysctl(name, value)
	}
	return s, s.Kubelet.validate()
}

func (c *bottlerocketConfig) runsEphemeralStorage(verb string) bool {
	want := []string{"apiclient", "ephemeral-storage", verb}
	for _, group := range c.Settings.BootstrapCommands {
		if group.Mode != "always" && group.Mode != "once" {
			continue
		}
		for _, command := range group.Commands {
			if len(command) >= len(want) && slices.Equal(command[:len(want)], want) {
				return true
			}
		}
	}
	return false
}
