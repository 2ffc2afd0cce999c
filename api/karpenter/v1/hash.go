package v1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fp "github.com/dovetail/dovetail/api/internal/fingerprint"
)

// NodePoolHashVersion names the recipe of NodePool.Hash. Only hashes of one version can be compared.
const NodePoolHashVersion = "v3"

// Hash covers the template without its requirements: a claim made under another
// hash has drifted. Call it on the pool as stored, with its defaults.
func (p *NodePool) Hash() string {
	template := p.Spec.Template
	return fp.Record("NodeClaimTemplate",
		fp.If(template.Labels != nil || template.Annotations != nil, "ObjectMeta", fp.Record("ObjectMeta",
			fp.Map("Labels", template.Labels, fp.Text),
			fp.Map("Annotations", template.Annotations, fp.Text),
		)),
		fp.If(true, "Spec", hashTemplateSpec(template.Spec)),
	).String()
}

func hashTemplateSpec(spec NodeClaimTemplateSpec) fp.Sum {
	gracePeriod, hasGracePeriod := spec.TerminationGracePeriod.Value()
	lifetime, expires := spec.ExpireAfter.Value()
	return fp.Record("NodeClaimTemplateSpec",
		fp.List("Taints", spec.Taints, hashTaint),
		fp.List("StartupTaints", spec.StartupTaints, hashTaint),
		fp.NonZero("NodeClassRef", spec.NodeClassRef, hashNodeClassRef),
		fp.If(hasGracePeriod, "TerminationGracePeriod", fp.Duration(gracePeriod)),
		fp.If(expires, "ExpireAfter", fp.Record("NillableDuration", fp.If(true, "Duration", fp.Number(lifetime)))),
	)
}

func hashNodeClassRef(ref NodeClassReference) fp.Sum {
	return fp.Record("NodeClassReference",
		fp.NonZero("Kind", ref.Kind, fp.Text),
		fp.NonZero("Name", ref.Name, fp.Text),
		fp.NonZero("Group", ref.Group, fp.Text),
	)
}

func hashTaint(taint Taint) fp.Sum {
	return fp.Record("Taint",
		fp.NonZero("Key", taint.Key, fp.Text),
		fp.NonZero("Value", taint.Value, fp.Text),
		fp.NonZero("Effect", taint.Effect, fp.Text),
		fp.Optional("TimeAdded", taint.TimeAdded, hashTime),
	)
}

// hashTime encodes the time as a process whose local zone is UTC does, which
// is not how time.UTC itself is encoded.
func hashTime(t metav1.Time) fp.Sum {
	data, _ := t.In(time.FixedZone("", 0)).MarshalBinary() // Fails only for odd zone offsets.
	return fp.Record("Time", fp.If(true, "Time", fp.Bytes(data)))
}
