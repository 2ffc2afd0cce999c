package page

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/dovetail/dovetail/internal/report"
)

// prose is the text that a page shows without its script.
func prose(t *testing.T, page []byte) string {
	t.Helper()
	document, err := html.Parse(bytes.NewReader(page))
	if err != nil {
		t.Fatal(err)
	}
	var parts []string
	for n := range document.Descendants() {
		if n.Type == html.TextNode && n.Parent.Data != "script" && n.Parent.Data != "style" {
			parts = append(parts, strings.Fields(n.Data)...)
		}
	}
	return strings.Join(parts, " ")
}

func TestWhatThePageSays(t *testing.T) {
	changed := func(plan *report.Plan, change func(*report.Plan)) *report.Plan {
		change(plan)
		return plan
	}
	for name, test := range map[string]struct {
		plan *report.Plan
		want []string
	}{
		"saving": {smallPlan(asIs), []string{
			"Save $219 a month, 30% of today’s cost", "It takes 1 move and 4 evictions.", "Today $730 a month", "After $511 a month",
			"1 kept 1 blocked 1 removed 1 new", "Pods, without daemons 10 10", "CPU requested 30% 44%",
			"Replace m5.2xlarge with m5.large Underutilized · 4 evictions −$219", "allows no eviction Keeps 1 node at $292 a month $182",
			"general 2 nodes, from 2 $219 from $438", "Prices: list prices.", "A note.",
		}},
		"dearer": {changed(smallPlan(asIs), func(p *report.Plan) { p.CostPerHour.After = 1.01 }), []string{"The cost rises by $7.30 a month"}},
		"settled": {changed(smallPlan(asIs), func(p *report.Plan) { p.CostPerHour.After, p.Moves, p.Blockers = 1+1e-12, nil, nil }), []string{
			"The cost stays at $730 a month", "No node would be replaced", "Nothing holds back",
		}},
		"manifests alone": {changed(smallPlan(asIs), func(p *report.Plan) {
			p.Nodes, p.Moves, p.Blockers, p.CostPerHour = p.Nodes[3:], nil, nil, report.Cost{After: 0.1}
		}), []string{"1 node for $73 a month", "The plan finds a place for 2 pods.", "Planned $73"}},
		"edit": {editPlan(asIs), []string{
			"This edit adds $73 a month", "$511 a month with it, and at $438 without", "NodePool/general changed", "b RequirementsDrifted",
			"Deployment/web in shop They move, as their nodes drift 4 pods", "Cannot place 2 pods Job/train in shop NodePool general: no type",
		}},
		"nothing": {&report.Plan{}, []string{"No node to launch"}},
		"no prices": {changed(smallPlan(asIs), func(p *report.Plan) {
			p.CostPerHour, p.Blockers[0].CostPerHour = report.Cost{}, 0
			for i := range p.Nodes {
				p.Nodes[i].PricePerHour, p.Nodes[i].Allocatable = 0, report.Size{}
			}
		}), []string{"The cost stays at $0 a month"}},
	} {
		t.Run(name, func(t *testing.T) {
			page := render(t, test.plan)
			got := prose(t, page)
			for _, want := range test.want {
				if !strings.Contains(got, want) {
					t.Errorf("the page lacks %q:\n%s", want, got)
				}
			}
			if bytes.Contains(page, []byte("NaN")) || bytes.Contains(page, []byte("Inf%")) {
				t.Error("the page has a division by zero")
			}
		})
	}
}

func TestTheChartStaysCoarseAndAddsUp(t *testing.T) {
	f := newFleet(largePlan(3000))
	all, price, nodes := columns(f.today.nodes, f.today.cost*minColumn), 0.0, 0
	for _, c := range all {
		price, nodes = price+c.price, nodes+c.nodes
	}
	if len(all) > 100 || nodes != 3000 || math.Abs(price-f.today.cost) > 1e-6 {
		t.Errorf("%d columns hold %d nodes at %v, want 3000 at %v", len(all), nodes, price, f.today.cost)
	}
}

func BenchmarkWrite(b *testing.B) {
	for _, nodes := range []int{3, 300, 3000} {
		b.Run(fmt.Sprint(nodes, "nodes"), func(b *testing.B) {
			plan, length := largePlan(nodes), 0
			for b.Loop() {
				length = len(render(b, plan))
			}
			b.ReportMetric(float64(length)/1e6, "MB")
		})
	}
}
