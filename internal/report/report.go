// Package report writes plans for people and for programs.
package report

// Plan is what would happen to a cluster. Its JSON form is a stable contract.
type Plan struct {
	Launch []Launch `json:"launch"`
	// Place is the pods that fit on nodes that exist already.
	Place       []Placement `json:"place"`
	Remove      []Removal   `json:"remove"`
	Unplaced    []Unplaced  `json:"unplaced"`
	CostPerHour Cost        `json:"costPerHour"`
	// Prices says where the prices come from.
	Prices string `json:"prices"`
	// Notes are the assumptions made, and the parts of the input that had no effect.
	Notes        []string `json:"notes"`
	SolveSeconds float64  `json:"solveSeconds"`
}

// Launch is one new node.
type Launch struct {
	NodePool     string  `json:"nodePool"`
	InstanceType string  `json:"instanceType"`
	Zone         string  `json:"zone"`
	CapacityType string  `json:"capacityType"`
	PricePerHour float64 `json:"pricePerHour"`
	// Requested includes the node's daemons.
	Requested   Size   `json:"requested"`
	Allocatable Size   `json:"allocatable"`
	Pods        []Pods `json:"pods"`
	// Replaces names the nodes whose removal calls for this one.
	Replaces []string `json:"replaces,omitempty"`
}

// Size is an amount of CPU and memory.
type Size struct {
	MilliCPU    int64 `json:"milliCPU"`
	MemoryBytes int64 `json:"memoryBytes"`
}

// Pods is some of the pods of one workload.
type Pods struct {
	Namespace string `json:"namespace"`
	// Owner is a kind and a name, such as Deployment/web.
	Owner string `json:"owner"`
	Count int    `json:"count"`
}

// Placement is the pods that go to an existing node.
type Placement struct {
	Node string `json:"node"`
	Pods []Pods `json:"pods"`
}

// Removal is a node that goes.
type Removal struct {
	Node   string `json:"node"`
	Reason string `json:"reason"`
}

// Unplaced is pods that stay pending.
type Unplaced struct {
	Pods
	Reason string `json:"reason"`
}

// Cost is in USD per hour, for instances only.
type Cost struct {
	Before float64 `json:"before"`
	After  float64 `json:"after"`
}
