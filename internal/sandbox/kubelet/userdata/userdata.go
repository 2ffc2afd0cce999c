// Package userdata reads an instance's user data as the EKS-optimized images
// would, and returns what it asks for. It never runs any of it.
package userdata

import (
	"bytes"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Settings is what user data makes of a machine.
type Settings struct {
	ClusterName string
	Endpoint    string
	// CA is the cluster's certificate authority: PEM, in base64.
	CA      string
	Kubelet Kubelet
	// InstanceStore puts the kubelet's directory on the instance's own disks.
	InstanceStore bool
	// HugePages2Mi and HugePages1Gi count the pages asked of the kernel.
	HugePages2Mi, HugePages1Gi int64
	// Delay is how long scripts sleep before the kubelet can start.
	Delay time.Duration
	// CrashAfter, if set, is when a script crashes the kernel, counted like Delay.
	CrashAfter *time.Duration
}

// Hardware holds the defaults that the images derive from the instance type.
type Hardware struct {
	VCPUs int64
	// ENIPods is the number of pods to which the network interfaces can give an address.
	ENIPods int64
}

// CheckCluster returns an error unless the settings lead to the given cluster,
// whose certificate authority is in PEM.
func (s *Settings) CheckCluster(name, endpoint string, ca []byte) error {
	var errs []error
	if s.ClusterName != name {
		errs = append(errs, fmt.Errorf("the cluster name is %q, not %q", s.ClusterName, name))
	}
	if !strings.EqualFold(strings.TrimSuffix(s.Endpoint, "/"), strings.TrimSuffix(endpoint, "/")) {
		errs = append(errs, fmt.Errorf("the API server endpoint is %q, not %q", s.Endpoint, endpoint))
	}
	bundle, err := base64.StdEncoding.DecodeString(s.CA)
	switch {
	case s.CA == "":
		errs = append(errs, errors.New("the certificate authority is missing"))
	case err != nil:
		errs = append(errs, fmt.Errorf("the certificate authority is not base64: %w", err))
	case !shareCertificate(bundle, ca):
		errs = append(errs, errors.New("the certificate authority is not the cluster's"))
	}
	return errors.Join(errs...)
}

func shareCertificate(a, b []byte) bool {
	inB := certificates(b)
	return slices.ContainsFunc(certificates(a), func(certificate []byte) bool {
		return slices.ContainsFunc(inB, func(other []byte) bool { return bytes.Equal(certificate, other) })
	})
}

func certificates(bundle []byte) [][]byte {
	var all [][]byte
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		all = append(all, block.Bytes)
	}
	return all
}
