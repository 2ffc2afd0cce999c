// Package engine turns a snapshot of a cluster into a plan: which nodes to
// launch and which pods go where.
//
// It is a pure function. It has no client, clock, logger or metrics, never
// changes its input, and bounds its work by step counts, so the same snapshot
// always gives the same plan.
package engine
