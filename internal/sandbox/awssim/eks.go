package awssim

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
)

var eksService = &service{
	protocol: restProtocol{routes: map[string]string{
		"GET /clusters/{}":                      "DescribeCluster",
		"POST /clusters/{}/access-entries":      "CreateAccessEntry",
		"DELETE /clusters/{}/access-entries/{}": "DeleteAccessEntry",
	}},
	codes: restCodes,
	operations: map[string]operation{
		"DescribeCluster":   scoped((*Simulator).describeCluster),
		"CreateAccessEntry": scoped((*Simulator).createAccessEntry),
		"DeleteAccessEntry": scoped((*Simulator).deleteAccessEntry),
	},
}

func (s *Simulator) clusterARN() string { return regionalARN("eks", "cluster/"+s.opts.ClusterName) }

// permitCluster checks the cluster that the call's path names.
func (s *Simulator) permitCluster(c *call) error {
	if err := s.permit(c, access{resource: regionalARN("eks", "cluster/"+c.path[0])}); err != nil {
		return err
	}
	if c.path[0] != s.opts.ClusterName {
		return resourceNotFound.errorf("No cluster found for name: %s.", c.path[0])
	}
	return nil
}

type cluster struct {
	Name                 string `json:"name"`
	ARN                  string `json:"arn"`
	Status               string `json:"status"`
	Version              string `json:"version"`
	Endpoint             string `json:"endpoint"`
	CertificateAuthority struct {
		Data []byte `json:"data"`
	} `json:"certificateAuthority"`
	Network struct {
		IPFamily string `json:"ipFamily"`
		IPv4CIDR string `json:"serviceIpv4Cidr,omitempty"`
		IPv6CIDR string `json:"serviceIpv6Cidr,omitempty"`
	} `json:"kubernetesNetworkConfig"`
	VPC struct {
		ID        string   `json:"vpcId"`
		SubnetIDs []string `json:"subnetIds"`
	} `json:"resourcesVpcConfig"`
}

type describeClusterOutput struct {
	Cluster cluster `json:"cluster"`
}

func (s *Simulator) describeCluster(c *call, _ *nothing) (*describeClusterOutput, error) {
	out := cluster{Name: s.opts.ClusterName, ARN: s.clusterARN(), Status: "ACTIVE", Version: s.opts.KubernetesVersion, Endpoint: s.opts.ClusterEndpoint}
	out.CertificateAuthority.Data = s.opts.ClusterCA
	out.VPC.ID, out.VPC.SubnetIDs = s.vpcID, slices.Sorted(maps.Keys(s.subnets))
	if s.ipv6 {
		out.Network.IPFamily, out.Network.IPv6CIDR = "ipv6", s.opts.ServiceCIDR
	} else {
		out.Network.IPFamily, out.Network.IPv4CIDR = "ipv4", s.opts.ServiceCIDR
	}
	return &describeClusterOutput{out}, s.permitCluster(c)
}

type accessEntry struct {
	PrincipalARN string `json:"principalArn"`
	Type         string `json:"type"`
}

type createAccessEntryInput struct {
	accessEntry
	ClientRequestToken string `json:"clientRequestToken"`
}

type createAccessEntryOutput struct {
	AccessEntry accessEntry `json:"accessEntry"`
}

func (s *Simulator) createAccessEntry(c *call, in *createAccessEntryInput) (*createAccessEntryOutput, error) {
	if err := s.permitCluster(c); err != nil {
		return nil, err
	}
	if findFunc(s.roles, func(r *role) bool { return r.ARN == in.PrincipalARN }) == nil {
		return nil, badRequest("InvalidParameterException").errorf("The specified principalArn is invalid: invalid principal.")
	}
	if _, exists := s.accessEntries[in.PrincipalARN]; exists {
		return nil, errorKind{http.StatusConflict, "ResourceInUseException"}.errorf("The specified access entry resource is already in use on this cluster.")
	}
	in.Type = cmp.Or(in.Type, "STANDARD")
	s.accessEntries[in.PrincipalARN] = strings.HasPrefix(in.Type, "EC2")
	return &createAccessEntryOutput{in.accessEntry}, nil
}

func (s *Simulator) deleteAccessEntry(c *call, _ *nothing) (nothing, error) {
	if err := s.permitCluster(c); err != nil {
		return nothing{}, err
	}
	if _, exists := s.accessEntries[c.path[1]]; !exists {
		return nothing{}, resourceNotFound.errorf("The specified principalArn could not be found.")
	}
	delete(s.accessEntries, c.path[1])
	return nothing{}, nil
}
