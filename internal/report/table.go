package report

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dovetail/dovetail/internal/terminal"
)

const (
	// maxRows keeps each section to a screen. Beyond it nodes are summed by type.
	maxRows    = 20
	maxReasons = 10
	maxItems   = 3
)

// HoursPerMonth turns hourly prices into monthly ones, as AWS does.
const HoursPerMonth = 730

// WriteTable writes the plan for a person to read. It stays short however
// large the plan is.
func WriteTable(w io.Writer, plan *Plan) error {
	var out bytes.Buffer
	if err := writeLaunches(&out, plan.Launch); err != nil {
		return err
	}
	writeExisting(&out, plan)
	writeUnplaced(&out, plan.Unplaced)

	after := fmt.Sprintf("%s USD/h (%s USD a month)", Dollars(plan.CostPerHour.After, 4), Dollars(plan.CostPerHour.After*HoursPerMonth, 0))
	if plan.CostPerHour.Before > 0 {
		after = fmt.Sprintf("%s USD/h now, then %s", Dollars(plan.CostPerHour.Before, 4), after)
	}
	fmt.Fprintf(&out, "Cost:    %s\nPrices:  %s\n", after, terminal.Printable(plan.Prices))
	for _, note := range plan.Notes[:min(len(plan.Notes), maxRows)] {
		fmt.Fprintf(&out, "Note:    %s\n", terminal.Printable(note))
	}
	if more := len(plan.Notes) - maxRows; more > 0 {
		fmt.Fprintf(&out, "Note:    -o json has %s.\n", Count(more, "more note"))
	}
	_, err := out.WriteTo(w)
	return err
}

// row is one or more new nodes of one kind.
type row struct {
	pool, instanceType, capacityType string

	nodes                  int
	zones                  map[string]bool
	price                  float64
	requested, allocatable Size
	pods                   tally
}

func (r *row) add(launch *Launch) {
	if r.nodes == 0 {
		r.zones, r.pods = map[string]bool{}, tally{}
	}
	r.nodes++
	r.zones[launch.Zone] = true
	r.price += launch.PricePerHour
	r.requested.add(launch.Requested)
	r.allocatable.add(launch.Allocatable)
	r.pods.add(launch.Pods...)
}

func (s *Size) add(other Size) {
	s.MilliCPU += other.MilliCPU
	s.MemoryBytes += other.MemoryBytes
}

func (r *row) cells() []string {
	zones := Count(len(r.zones), "zone")
	if len(r.zones) == 1 {
		zones = slices.Collect(maps.Keys(r.zones))[0]
	}
	return []string{
		strconv.Itoa(r.nodes), r.pool, r.instanceType, r.capacityType, zones,
		percent(r.requested.MilliCPU, r.allocatable.MilliCPU), percent(r.requested.MemoryBytes, r.allocatable.MemoryBytes),
		Dollars(r.price, 4), r.pods.describe(shortName),
	}
}

func percent(part, whole int64) string {
	return fmt.Sprintf("%.0f%%", 100*float64(part)/float64(max(whole, 1)))
}

// launchRows gives a few nodes a row each, and many a row per type, dearest first.
func launchRows(launches []Launch) []*row {
	type key struct {
		pool, instanceType, capacityType string
		node                             int
	}
	var rows []*row
	byKey := map[key]*row{}
	for i := range launches {
		launch := &launches[i]
		k := key{pool: launch.NodePool, instanceType: launch.InstanceType, capacityType: launch.CapacityType}
		if len(launches) <= maxRows {
			k.node = i
		}
		if byKey[k] == nil {
			byKey[k] = &row{pool: k.pool, instanceType: k.instanceType, capacityType: k.capacityType}
			rows = append(rows, byKey[k])
		}
		byKey[k].add(launch)
	}
	slices.SortStableFunc(rows, func(a, b *row) int { return cmp.Compare(b.price, a.price) })
	return rows
}

func writeLaunches(out *bytes.Buffer, launches []Launch) error {
	if len(launches) == 0 {
		out.WriteString("No node to launch.\n\n")
		return nil
	}
	pods := 0
	for i := range launches {
		pods += total(launches[i].Pods)
	}
	fmt.Fprintf(out, "Launch %s for %s:\n\n", Count(len(launches), "node"), Count(pods, "pod"))

	rows := launchRows(launches)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	lines := []string{"  NODES\tNODEPOOL\tTYPE\tCAPACITY\tZONE\tCPU\tMEMORY\tUSD/H\tPODS"}
	for _, r := range rows[:min(len(rows), maxRows)] {
		cells := r.cells()
		for i := range cells {
			cells[i] = terminal.Printable(cells[i])
		}
		lines = append(lines, "  "+strings.Join(cells, "\t"))
	}
	if _, err := fmt.Fprintln(table, strings.Join(lines, "\n")); err != nil {
		return err
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if len(rows) > maxRows {
		var rest row
		for _, r := range rows[maxRows:] {
			rest.nodes += r.nodes
			rest.price += r.price
		}
		fmt.Fprintf(out, "  and %s of %s for %s USD/h; -o json lists every node\n",
			Count(rest.nodes, "node"), Count(len(rows)-maxRows, "more type"), Dollars(rest.price, 4))
	}
	out.WriteString("\n")
	return nil
}

func writeExisting(out *bytes.Buffer, plan *Plan) {
	if len(plan.Place) > 0 {
		pods, count := tally{}, 0
		for _, placement := range plan.Place {
			pods.add(placement.Pods...)
			count += total(placement.Pods)
		}
		fmt.Fprintf(out, "Place %s on %s: %s\n\n", Count(count, "pod"), Count(len(plan.Place), "existing node"), terminal.Printable(pods.describe(shortName)))
	}
	if len(plan.Remove) > 0 {
		var nodes []string
		for _, removal := range plan.Remove {
			nodes = append(nodes, fmt.Sprintf("%s (%s)", removal.Node, removal.Reason))
		}
		fmt.Fprintf(out, "Remove %s: %s\n\n", Count(len(nodes), "node"), terminal.Printable(Few(nodes)))
	}
}

// writeUnplaced gives each reason once, under the workloads that share it.
func writeUnplaced(out *bytes.Buffer, unplaced []Unplaced) {
	if len(unplaced) == 0 {
		return
	}
	var reasons []string
	byReason, count := map[string]tally{}, 0
	for _, u := range unplaced {
		if byReason[u.Reason] == nil {
			byReason[u.Reason] = tally{}
			reasons = append(reasons, u.Reason)
		}
		byReason[u.Reason].add(u.Pods)
		count += u.Count
	}
	fmt.Fprintf(out, "Cannot place %s:\n\n", Count(count, "pod"))
	for _, reason := range reasons[:min(len(reasons), maxReasons)] {
		fmt.Fprintf(out, "  %s\n    %s\n", terminal.Printable(byReason[reason].describe(fullName)), terminal.Printable(reason))
	}
	if more := len(reasons) - maxReasons; more > 0 {
		fmt.Fprintf(out, "  and others for %s; -o json lists them all\n", Count(more, "more reason"))
	}
	out.WriteString("\n")
}

func total(pods []Pods) int {
	sum := 0
	for _, p := range pods {
		sum += p.Count
	}
	return sum
}

type workload struct{ namespace, owner string }

func shortName(w workload) string { return w.owner[strings.IndexByte(w.owner, '/')+1:] }
func fullName(w workload) string  { return w.owner + " in " + w.namespace }

// tally counts pods by workload.
type tally map[workload]int

func (t tally) add(pods ...Pods) {
	for _, p := range pods {
		t[workload{p.Namespace, p.Owner}] += p.Count
	}
}

// describe names the workloads with the most pods.
func (t tally) describe(name func(workload) string) string {
	if len(t) == 0 {
		return "none"
	}
	var parts []string
	for _, w := range slices.SortedFunc(maps.Keys(t), func(a, b workload) int {
		return cmp.Or(cmp.Compare(t[b], t[a]), cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.owner, b.owner))
	}) {
		parts = append(parts, fmt.Sprintf("%s (%d)", name(w), t[w]))
	}
	return Few(parts)
}

// Few joins the first few items, and counts the rest.
func Few(items []string) string {
	if len(items) <= maxItems {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %s", strings.Join(items[:maxItems], ", "), Count(len(items)-maxItems, "other"))
}
