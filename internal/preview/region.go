package preview

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	"github.com/dovetail/dovetail/internal/catalog/data"
	"github.com/dovetail/dovetail/internal/engine"
	"github.com/dovetail/dovetail/internal/report"
)

var (
	// regionOfZone also fits Local Zones, such as us-west-2-lax-1a.
	regionOfZone = regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+`)
	// familyParts splits m7gd into m, 7 and gd.
	familyParts = regexp.MustCompile(`^([a-z]+)(\d+)([-a-z]*)$`)
)

// whereabouts is what a cluster's own objects show of its part of EC2.
type whereabouts struct {
	// region is empty if they show nothing.
	region string
	// zoneIDs has every zone with a subnet or a node. An id may be empty.
	zoneIDs map[string]string
	// running has, by instance type, the zones in which it runs.
	running map[string]sets.Set[string]
}

func (in *input) whereabouts() whereabouts {
	w := whereabouts{zoneIDs: map[string]string{}, running: map[string]sets.Set[string]{}}
	see := func(zone, id string) bool {
		region := regionOfZone.FindString(zone)
		if w.region = cmp.Or(w.region, region); region == "" || region != w.region {
			return false
		}
		w.zoneIDs[zone] = cmp.Or(id, w.zoneIDs[zone])
		return true
	}
	for _, class := range in.classes {
		for _, subnet := range class.Status.Subnets {
			see(subnet.Zone, subnet.ZoneID)
		}
	}
	for _, labels := range in.machineLabels() {
		if name, zone := labels[corev1.LabelInstanceTypeStable], labels[corev1.LabelTopologyZone]; see(zone, labels[awsv1.LabelZoneID]) && name != "" {
			if w.running[name] == nil {
				w.running[name] = sets.New[string]()
			}
			w.running[name].Insert(zone)
		}
	}
	return w
}

func (in *input) machineLabels() (all []map[string]string) {
	for _, node := range in.nodeList {
		all = append(all, node.Labels)
	}
	for _, claim := range in.claims {
		all = append(all, claim.Labels)
	}
	return all
}

// localCatalog fits the catalog to the cluster. Prices of another region, or of an
// earlier generation, rank types much as the true ones would, which no price at all does not.
func (c *Cluster) localCatalog() *data.Catalog {
	here := c.whereabouts()
	if here.region == "" {
		return c.Catalog
	}
	local := &data.Catalog{Region: here.region, ZoneIDs: here.zoneIDs, InstanceTypes: slices.Clone(c.Catalog.InstanceTypes)}
	if here.region == c.Catalog.Region {
		for zone, id := range c.Catalog.ZoneIDs {
			local.ZoneIDs[zone] = cmp.Or(local.ZoneIDs[zone], id)
		}
	} else {
		zones := slices.Sorted(maps.Keys(here.zoneIDs))
		for i := range local.InstanceTypes {
			local.InstanceTypes[i].Zones, local.InstanceTypes[i].SpotPrices = zones, nil
		}
		c.note("The cluster is in %s, where prices differ and some types may not be sold. For its own, run "+
			"'dovetail catalog pull --region %[1]s' and give the file to --catalog.", here.region)
	}
	c.addMissingFamilies(local, slices.Sorted(maps.Keys(here.running)))
	for i := range local.InstanceTypes {
		// Zones have other names in each account, and a node is proof.
		if t := &local.InstanceTypes[i]; here.running[t.Name()] != nil {
			t.Zones = sets.List(here.running[t.Name()].Union(sets.New(t.Zones...)))
		}
	}
	return local
}

// addMissingFamilies copies the latest earlier generation for each running family that the catalog lacks.
func (c *Cluster) addMissingFamilies(local *data.Catalog, running []string) {
	byFamily := map[string][]data.InstanceType{}
	for _, t := range local.InstanceTypes {
		family, _, _ := strings.Cut(t.Name(), ".")
		byFamily[family] = append(byFamily[family], t)
	}
	added, copies := sets.New[string](), []string(nil)
	for _, name := range running {
		family, _, _ := strings.Cut(name, ".")
		if byFamily[family] != nil || added.Has(family) {
			continue
		}
		earlier := earlierFamily(family, byFamily)
		if earlier == "" {
			continue
		}
		for _, t := range byFamily[earlier] {
			t.Info.InstanceType = ec2types.InstanceType(family + strings.TrimPrefix(t.Name(), earlier))
			local.InstanceTypes = append(local.InstanceTypes, t)
		}
		added.Insert(family)
		copies = append(copies, family+" as "+earlier)
	}
	if len(copies) > 0 {
		c.note("Families that are not in %s are sized and priced as an earlier generation: %s.", c.CatalogName, report.Few(copies))
	}
}

func earlierFamily(family string, known map[string][]data.InstanceType) string {
	parts := familyParts.FindStringSubmatch(family)
	if parts == nil {
		return ""
	}
	// Further back, the two have too little in common.
	const furthest = 3
	generation, _ := strconv.Atoi(parts[2])
	for back := 1; back <= furthest; back++ {
		if name := fmt.Sprint(parts[1], strconv.Itoa(generation-back), parts[3]); known[name] != nil {
			return name
		}
	}
	return ""
}

// describePrices needs the nodes to be priced.
func (c *Cluster) describePrices(local *data.Catalog) {
	c.Prices = "on-demand list prices of " + c.Catalog.Region + " from " + c.CatalogName
	if local.Region != c.Catalog.Region {
		c.Prices += ", standing in for " + local.Region
	}
	recorded := slices.ContainsFunc(local.InstanceTypes, func(t data.InstanceType) bool { return len(t.SpotPrices) > 0 })
	if recorded {
		c.Prices += "; spot prices as recorded there, else modelled"
	} else {
		c.Prices += "; spot prices are modelled"
	}
	if c.repriced {
		c.Prices += "; NodeOverlays applied"
	}

	var unpriced []string
	count := map[string]int{}
	for _, node := range c.State.Nodes() {
		count[node.CapacityType]++
		if !node.Priced {
			unpriced = append(unpriced, node.Name)
		}
	}
	if len(unpriced) > 0 {
		c.note("The cost leaves out nodes whose type and zone are not in %s: %s.", c.CatalogName, report.Few(unpriced))
	}
	if n := count[engine.Spot]; n > 0 && !recorded {
		c.note("The price of %s is modelled. For today's, run 'dovetail catalog pull' and give the file to --catalog.", report.Count(n, "spot node"))
	}
	if n := count[engine.Reserved]; n > 0 {
		c.note("The cost leaves out %s in capacity reservations, which are paid for whether used or not.", report.Count(n, "node"))
	}
}
