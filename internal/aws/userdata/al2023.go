package userdata

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
)

// nodeConfig is the part of nodeadm's node.eks.aws/v1alpha1 that we fill in.
type nodeConfig struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		Cluster struct {
			Name                 string `json:"name"`
			APIServerEndpoint    string `json:"apiServerEndpoint"`
			CertificateAuthority string `json:"certificateAuthority,omitempty"`
			CIDR                 string `json:"cidr"`
		} `json:"cluster"`
		Instance struct {
			LocalStorage struct {
				Strategy string `json:"strategy"`
			} `json:"localStorage"`
		} `json:"instance,omitzero"`
		Kubelet struct {
			Config struct {
				awsv1.KubeletConfiguration
				RegisterWithTaints []corev1.Taint `json:"registerWithTaints,omitempty"`
			} `json:"config"`
			Flags []string `json:"flags,omitempty"`
		} `json:"kubelet"`
	} `json:"spec"`
}

func al2023(node Node) (string, error) {
	if node.Cluster.ServiceCIDR == "" {
		return "", errors.New("AL2023 needs the cluster's service CIDR, which is not known")
	}
	config := nodeConfig{APIVersion: "node.eks.aws/v1alpha1", Kind: "NodeConfig"}
	cluster, kubelet := &config.Spec.Cluster, &config.Spec.Kubelet
	cluster.Name, cluster.APIServerEndpoint = node.Cluster.Name, node.Cluster.Endpoint
	cluster.CertificateAuthority, cluster.CIDR = node.Cluster.CABundle, node.Cluster.ServiceCIDR
	kubelet.Config.KubeletConfiguration, kubelet.Config.RegisterWithTaints = node.Kubelet, node.Taints
	kubelet.Flags = labelFlags(node.Labels)
	if node.RAID0 {
		config.Spec.Instance.LocalStorage.Strategy = "RAID0"
	}
	text, err := yaml.Marshal(config)
	if err != nil {
		return "", fmt.Errorf("writing the NodeConfig: %w", err)
	}
	return mergeMIME(node.Own, scriptOrNodeConfig, newPart(typeNodeConfig, string(text)))
}

func scriptOrNodeConfig(text string) string {
	// A script such as "#!/bin/sh\necho ready: yes" is a YAML map too.
	var document map[string]json.RawMessage
	if strings.HasPrefix(strings.TrimSpace(text), "#!") || yaml.Unmarshal([]byte(text), &document) != nil || len(document) == 0 {
		return typeShell
	}
	return typeNodeConfig
}
