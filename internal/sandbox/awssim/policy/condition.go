package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dovetail/dovetail/internal/sandbox/awssim/glob"
)

// A Condition maps operators to condition keys to values. All keys must hold.
type Condition map[string]map[string]Strings

type comparison struct {
	matches func(wanted []string, value string) bool
	negated bool
}

var comparisons = map[string]comparison{
	"StringEquals":    {matches: slices.Contains[[]string]},
	"StringNotEquals": {matches: slices.Contains[[]string], negated: true},
	"StringLike":      {matches: glob.MatchAny},
	"StringNotLike":   {matches: glob.MatchAny, negated: true},
	"ArnEquals":       {matches: glob.MatchAny},
	"ArnLike":         {matches: glob.MatchAny},
	"ArnNotEquals":    {matches: glob.MatchAny, negated: true},
	"ArnNotLike":      {matches: glob.MatchAny, negated: true},
}

const nullOperator = "Null"

type operator struct {
	comparison
	forAll, forAny, ifExists bool
}

func parseOperator(name string) (op operator, known bool) {
	name, op.forAll = strings.CutPrefix(name, "ForAllValues:")
	name, op.forAny = strings.CutPrefix(name, "ForAnyValue:")
	name, op.ifExists = strings.CutSuffix(name, "IfExists")
	op.comparison, known = comparisons[name]
	return op, known
}

func (op operator) holds(wanted, values []string) bool {
	if len(values) == 0 {
		return op.ifExists || op.forAll || op.negated && !op.forAny
	}
	var passed int
	for _, value := range values {
		if op.matches(wanted, value) != op.negated {
			passed++
		}
	}
	return passed == len(values) || passed > 0 && !op.forAll
}

func (c Condition) check() error {
	for name := range c {
		if _, known := parseOperator(name); !known && name != nullOperator {
			return fmt.Errorf("condition operator %q is not simulated", name)
		}
	}
	return nil
}

func (c Condition) holds(r Request) bool {
	for name, keys := range c {
		op, _ := parseOperator(name)
		for key, wanted := range keys {
			values := r.context[strings.ToLower(key)]
			if name == nullOperator {
				if !slices.Contains(wanted, strconv.FormatBool(len(values) == 0)) {
					return false
				}
			} else if !op.holds(wanted, values) {
				return false
			}
		}
	}
	return true
}
