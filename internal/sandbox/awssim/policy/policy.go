// Package policy evaluates IAM identity policies.
package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dovetail/dovetail/internal/sandbox/awssim/glob"
)

// A Statement allows or denies some actions on some resources.
type Statement struct {
	Sid         string    `json:"Sid"`
	Effect      string    `json:"Effect"`
	Action      Strings   `json:"Action"`
	NotAction   Strings   `json:"NotAction"`
	Resource    Strings   `json:"Resource"`
	NotResource Strings   `json:"NotResource"`
	Condition   Condition `json:"Condition"`
}

// Strings is a list that JSON may also give as its one element.
type Strings = oneOrMany[string]

type oneOrMany[T any] []T

func (l *oneOrMany[T]) UnmarshalJSON(text []byte) error {
	if !bytes.HasPrefix(text, []byte("[")) {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return decodeStrictly(text, (*[]T)(l))
}

func decodeStrictly[T any](text []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// Parse reads a policy document. It refuses what Decide could not evaluate.
func Parse(text string) ([]Statement, error) {
	var document struct {
		Version   string               `json:"Version"`
		ID        string               `json:"Id"`
		Statement oneOrMany[Statement] `json:"Statement"`
	}
	if err := decodeStrictly([]byte(text), &document); err != nil {
		return nil, fmt.Errorf("not a policy document: %w", err)
	}
	if len(document.Statement) == 0 {
		return nil, errors.New("the policy has no statement")
	}
	for i, statement := range document.Statement {
		if err := statement.check(); err != nil {
			return nil, fmt.Errorf("statement %d: %w", i+1, err)
		}
	}
	return document.Statement, nil
}

func (s Statement) check() error {
	switch {
	case s.Effect != "Allow" && s.Effect != "Deny":
		return fmt.Errorf("effect %q is neither Allow nor Deny", s.Effect)
	case (len(s.Action) == 0) == (len(s.NotAction) == 0):
		return errors.New("exactly one of Action and NotAction is needed")
	case (len(s.Resource) == 0) == (len(s.NotResource) == 0):
		return errors.New("exactly one of Resource and NotResource is needed")
	}
	return s.Condition.check()
}

// A Request is one action on one resource.
type Request struct {
	Action   string
	Resource string
	context  map[string][]string
}

// Set gives a condition key its values.
func (r *Request) Set(key string, values ...string) {
	if r.context == nil {
		r.context = map[string][]string{}
	}
	key = strings.ToLower(key)
	r.context[key] = append(r.context[key], values...)
}

// A Decision is what policies say about a request.
type Decision int

// An explicit denial beats any allowance, and what no statement allows is denied.
const (
	NotAllowed Decision = iota
	Allowed
	Denied
)

// Decide evaluates all the statements that apply to an identity.
func Decide(statements []Statement, r Request) Decision {
	decision := NotAllowed
	for i := range statements {
		if !statements[i].covers(r) {
			continue
		}
		if statements[i].Effect == "Deny" {
			return Denied
		}
		decision = Allowed
	}
	return decision
}

func (s *Statement) covers(r Request) bool {
	action := strings.ToLower(r.Action)
	isAction := func(pattern string) bool { return glob.Match(strings.ToLower(pattern), action) }
	isResource := func(pattern string) bool { return glob.Match(pattern, r.Resource) }
	return selects(s.Action, s.NotAction, isAction) && selects(s.Resource, s.NotResource, isResource) && s.Condition.holds(r)
}

func selects(included, excluded Strings, matches func(string) bool) bool {
	if len(included) > 0 {
		return slices.ContainsFunc(included, matches)
	}
	return !slices.ContainsFunc(excluded, matches)
}
