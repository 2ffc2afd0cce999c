package schema_test

import "testing"

func TestRulesOfEverySelector(t *testing.T) {
	for _, name := range []string{"subnetSelectorTerms", "securityGroupSelectorTerms", "capacityReservationSelectorTerms", "amiSelectorTerms"} {
		t.Run(name, func(t *testing.T) {
			terms := name + ": [%s]"
			class.accepts(t, each(terms, `{tags: {team: a}}`, `{tags: {"*": "*"}}, {tags: {a: b, c: d}}`)...)
			class.refuses(t, "spec."+name, name+": []")
			class.refuses(t, "spec."+name+"[0]", each(terms, `{}`, `{tags: null}`)...)
			class.refuses(t, "spec."+name+"[0].tags", each(terms, `{tags: {team: ""}}`, `{tags: {"": a}}`)...)
			class.refuses(t, "spec."+name+"[3].tags", each(terms, numbered(3, `{tags: {k#: v}}`)+`, {tags: {"": v}}`)...)
			class.holdsAtMost(t, "spec."+name, terms, `{tags: {k#: v}}`, 30)
			class.holdsAtMost(t, "spec."+name+"[0].tags", name+": [{tags: {%s}}]", `k#: v`, 20)
			if name == "capacityReservationSelectorTerms" {
				class.accepts(t, name+": null")
			} else {
				class.refuses(t, "spec."+name, name+": null")
			}
		})
	}
}

func TestSubnetSelector(t *testing.T) {
	const terms = `subnetSelectorTerms: [%s]`
	class.accepts(t, each(terms, `{id: subnet-12345749}`, `{id: subnet-1, tags: {a: b}}, {id: subnet-2}`)...)
	class.refuses(t, "subnetSelectorTerms[0].id", each(terms, `{id: sg-1}`)...)
	class.refuses(t, "id cannot be combined with tags", each(terms, `{id: subnet-12345749, tags: {a: b}}`)...)
}

func TestSecurityGroupSelector(t *testing.T) {
	const terms = `securityGroupSelectorTerms: [%s]`
	class.accepts(t, each(terms, `{id: sg-12345749}`, `{name: nodes}`, `{id: sg-1, name: nodes}, {tags: {a: b}}`)...)
	class.refuses(t, "securityGroupSelectorTerms[0].id", each(terms, `{id: subnet-1}`)...)
	class.refuses(t, "id cannot be combined", each(terms, `{id: sg-1, tags: {a: b}}`, `{id: sg-1, name: nodes}`)...)
	class.refuses(t, "name cannot be combined", each(terms, `{name: nodes, tags: {a: b}}`)...)
}

func TestCapacityReservationSelector(t *testing.T) {
	const terms, owner = `capacityReservationSelectorTerms: [%s]`, `ownerID: "012345678901"`
	class.accepts(t, each(terms,
		`{id: cr-12345749}`,
		`{`+owner+`, tags: {a: b}}`,
		`{instanceMatchCriteria: open}`,
		`{instanceMatchCriteria: targeted}`,
		`{instanceMatchCriteria: open, tags: {a: b}}`,
		`{instanceMatchCriteria: targeted, `+owner+`, tags: {a: b}}`,
		`{id: cr-1, tags: {a: b}}, {id: cr-2}`,
	)...)
	class.refuses(t, "[0].id", each(terms, `{id: r-12345749}`, `{id: cr-1x!}`)...)
	class.refuses(t, "[0].ownerID", each(terms, `{ownerID: "01234567890", tags: {a: b}}`)...)
	class.refuses(t, "[0].instanceMatchCriteria", each(terms, `{instanceMatchCriteria: invalid}`)...)
	class.refuses(t, "a term needs id", each(terms, `{`+owner+`}`)...)
	class.refuses(t, "id cannot be combined", each(terms,
		`{id: cr-1, tags: {a: b}}`, `{id: cr-1, `+owner+`}`, `{id: cr-1, instanceMatchCriteria: open}`)...)
}

func TestAMISelector(t *testing.T) {
	const terms = `amiSelectorTerms: [%s]`
	class.accepts(t, each(terms, `{alias: al2023@latest}`, `{id: ami-12345749}`, `{name: "eks-*"}`, `{name: image, owner: self}`,
		`{owner: self, tags: {a: b}}`, `{ssmParameter: /images/node}`, `{id: ami-1}, {name: image}`)...)
	class.refuses(t, "amiSelectorTerms[0].id", each(terms, `{id: image-1}`)...)
	class.refuses(t, "a term needs alias", each(terms, `{owner: self}`)...)
	class.refuses(t, "must be the only term", each(terms, `{alias: al2023@latest}, {id: ami-1}`)...)

	others := []string{`tags: {a: b}`, `name: image`, `owner: self`}
	class.refuses(t, "id cannot be combined", each(`amiSelectorTerms: [{id: ami-1, %s}]`, append(others, `alias: al2023@latest`)...)...)
	class.refuses(t, "alias cannot be combined", each(`amiSelectorTerms: [{alias: al2023@latest, %s}]`, others...)...)
	class.refuses(t, "amiSelectorTerms[1]", each(terms, `{id: ami-1}, {id: ami-2, owner: self}`)...)
}

func TestPlacementGroupSelector(t *testing.T) {
	const selector = `placementGroupSelector: {%s}`
	class.accepts(t, each(selector, `name: group`, `id: pg-0a1`)...)
	class.refuses(t, "one of id and name", each(selector, ``, `name: group, id: pg-1`)...)
	class.refuses(t, "placementGroupSelector.name", each(selector, `name: ""`)...)
	class.refuses(t, "placementGroupSelector.id", each(selector, `id: group`)...)
}
