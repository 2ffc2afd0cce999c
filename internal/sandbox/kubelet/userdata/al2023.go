package userdata

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// nodeConfig is nodeadm's NodeConfig. Decoding one document over another merges
// them as nodeadm does: maps by key, while a later scalar or list wins.
type nodeConfig struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		Cluster struct {
			Name                 string `json:"name"`
			APIServerEndpoint    string `json:"apiServerEndpoint"`
			CertificateAuthority string `json:"certificateAuthority"`
			CIDR                 string `json:"cidr"`
		} `json:"cluster"`
		Instance struct {
			LocalStorage struct {
				Strategy string `json:"strategy"`
			} `json:"localStorage"`
		} `json:"instance"`
		Kubelet struct {
			Config Kubelet  `json:"config"`
			Flags  []string `json:"flags"`
		} `json:"kubelet"`
	} `json:"spec"`
}

// ReadAL2023 reads a bare NodeConfig, or a MIME message that holds some.
func ReadAL2023(data []byte, hardware Hardware) (*Settings, error) {
	parts, err := splitParts(data, nodeConfigType)
	if err != nil {
		return nil, err
	}
	var (
		config nodeConfig
		flags  []string
	)
	config.Spec.Kubelet.Config = DefaultKubelet(hardware.VCPUs, hardware.ENIPods)
	for _, part := range parts {
		if part.mediaType != nodeConfigType {
			continue
		}
		if err := config.merge(part.body); err != nil {
			return nil, fmt.Errorf("parsing NodeConfig: %w", err)
		}
		flags = append(flags, config.Spec.Kubelet.Flags...)
	}
	if config.Kind == "" {
		return nil, errors.New("there is no NodeConfig")
	}
	cluster := config.Spec.Cluster
	if _, err := netip.ParsePrefix(cluster.CIDR); err != nil {
		return nil, fmt.Errorf("NodeConfig needs the service range in spec.cluster.cidr, which is %q", cluster.CIDR)
	}

	strategy := config.Spec.Instance.LocalStorage.Strategy
	s := &Settings{
		ClusterName:   cluster.Name,
		Endpoint:      cluster.APIServerEndpoint,
		CA:            cluster.CertificateAuthority,
		Kubelet:       config.Spec.Kubelet.Config,
		InstanceStore: strategy == "RAID0",
	}
	commands, _ := scriptCommands(parts) // nodeadm starts the kubelet whatever becomes of scripts.
	s.applyScripts(commands)
	if err := s.Kubelet.applyFlags(strings.Join(flags, " ")); err != nil {
		return nil, err
	}
	return s, s.Kubelet.validate()
}

func (c *nodeConfig) merge(document []byte) error {
	asJSON, err := yaml.YAMLToJSON(document)
	if err != nil {
		return err
	}
	// The decoder reuses a list's elements, which would mix their fields.
	kubelet := &c.Spec.Kubelet
	earlierTaints := kubelet.Config.Taints
	c.APIVersion, c.Kind, kubelet.Flags, kubelet.Config.Taints = "", "", nil, nil
	if err := kjson.UnmarshalCaseSensitivePreserveInts(asJSON, c); err != nil {
		return err
	}
	if kubelet.Config.Taints == nil {
		kubelet.Config.Taints = earlierTaints
	}
	if c.APIVersion != "node.eks.aws/v1alpha1" || c.Kind != "NodeConfig" {
		return fmt.Errorf("the document has apiVersion %q and kind %q", c.APIVersion, c.Kind)
	}
	return nil
}
