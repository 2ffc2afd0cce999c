package provisioning

import (
	"time"

	"github.com/dovetail/dovetail/internal/controller/kube"
	"github.com/dovetail/dovetail/internal/engine"
)

// These are part of the API that we serve: clients match them word for word.
const (
	messageNoTypes   = "NodePool requirements filtered out all compatible available instance types"
	messageMinValues = messageNoTypes + " due to minValues incompatibility"
)

func noTypes(message string) kube.Event {
	return kube.Event{Warning: true, Reason: "NoCompatibleInstanceTypes", Message: message, Quiet: time.Minute}
}

// reportBarren warns on each pool that has refused pods, and would refuse any.
func (p *Provisioner) reportBarren(supply *supply, unplaced []engine.Unplaced) {
	rules := map[string]engine.Rule{}
	for _, pods := range unplaced {
		for _, r := range pods.Rejections {
			if r.Rule == engine.RuleNoOfferings || r.Rule == engine.RuleMinValues {
				rules[r.Pool.Name] = r.Rule
			}
		}
	}
	for _, pool := range supply.pools {
		switch rule, refused := rules[pool.Name]; {
		case !refused:
		case rule == engine.RuleNoOfferings:
			p.Events.Record(pool, noTypes(messageNoTypes))
		case len(engine.Solve(&p.State.EmptyNodes(pool.Name, supply.catalogs[pool.Name], 1).Snapshot).Unplaced) > 0:
			p.Events.Record(pool, noTypes(messageMinValues))
		}
	}
}
