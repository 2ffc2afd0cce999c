package options

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Gates are the feature gates. As a flag they read "Name=true,Other=false".
type Gates struct {
	ReservedCapacity        bool
	SpotToSpotConsolidation bool
	NodeRepair              bool
	NodeOverlay             bool
	StaticCapacity          bool
	CapacityBuffer          bool
}

func (g *Gates) byName() map[string]*bool {
	return map[string]*bool{
		"ReservedCapacity":        &g.ReservedCapacity,
		"SpotToSpotConsolidation": &g.SpotToSpotConsolidation,
		"NodeRepair":              &g.NodeRepair,
		"NodeOverlay":             &g.NodeOverlay,
		"StaticCapacity":          &g.StaticCapacity,
		"CapacityBuffer":          &g.CapacityBuffer,
	}
}

// Set changes the gates that list names. It passes over unknown names, because
// settings outlive the gates of features that have become permanent.
func (g *Gates) Set(list string) error {
	gates := g.byName()
	for entry := range strings.SplitSeq(list, ",") {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		name, text, _ := strings.Cut(entry, "=")
		on, err := strconv.ParseBool(strings.TrimSpace(text))
		if err != nil {
			return fmt.Errorf("feature gate %q must read Name=true or Name=false", entry)
		}
		if gate, known := gates[strings.TrimSpace(name)]; known {
			*gate = on
		}
	}
	return nil
}

func (g *Gates) String() string {
	gates := g.byName()
	var entries []string
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		entries = append(entries, fmt.Sprintf("%s=%t", name, *gates[name]))
	}
	return strings.Join(entries, ",")
}

// Type names the flag's value in help.
func (*Gates) Type() string { return "Name=bool,..." }
