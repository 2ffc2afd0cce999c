package engine

import "encoding/binary"

// signature spells a value out as a map key, so that equal values are worked on once.
type signature []byte

func (s signature) number(n int) signature { return binary.AppendVarint(s, int64(n)) }

func (s signature) text(t string) signature { return append(s.number(len(t)), t...) }

func (s signature) flag(on bool) signature {
	if on {
		return append(s, 1)
	}
	return append(s, 0)
}

func (s signature) texts(list []string) signature {
	s = s.number(len(list))
	for _, t := range list {
		s = s.text(t)
	}
	return s
}

func (s signature) vector(v vector) signature {
	for _, amount := range v {
		s = binary.AppendVarint(s, amount)
	}
	return s
}

func (s signature) requirement(r Requirement) signature {
	return s.text(r.Key).text(string(r.Operator)).texts(r.Values)
}

func (s signature) requirements(rs Requirements) signature {
	s = s.number(len(rs))
	for _, r := range rs {
		s = s.requirement(r)
	}
	return s
}

func (s signature) alternatives(terms []Requirements) signature {
	s = s.number(len(terms))
	for _, term := range terms {
		s = s.requirements(term)
	}
	return s
}

func (s signature) tolerations(list []Toleration) signature {
	s = s.number(len(list))
	for _, t := range list {
		s = s.text(t.Key).text(t.Value).flag(t.AnyValue).text(string(t.Effect))
	}
	return s
}

// memo computes the value for a signature once.
type memo[V any] map[string]V

func (m memo[V]) get(key signature, compute func() V) V {
	if value, known := m[string(key)]; known {
		return value
	}
	// The key is copied first because compute may reuse its buffer.
	name := string(key)
	value := compute()
	m[name] = value
	return value
}
