// Package examples embeds the example manifests, so that the binary can use
// them outside a checkout.
package examples

import _ "embed"

// Pool is a NodePool and its EC2NodeClass, both named default, for the sandbox's cluster.
//
//go:embed pool.yaml
var Pool []byte

// Workload is a small application: five Deployments and a DaemonSet.
//
//go:embed workload.yaml
var Workload []byte
