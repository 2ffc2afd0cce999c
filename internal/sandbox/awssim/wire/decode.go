package wire

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Decode's errors wrap one of these, since services give each its own code.
var (
	ErrUnknown = errors.New("unknown parameter")
	ErrMissing = errors.New("missing parameter")
	ErrInvalid = errors.New("invalid parameter")
)

// node is a parameter, or a common prefix of several.
type node struct {
	path     string
	value    string
	children map[string]*node
}

func (n *node) child(name string) *node {
	if n.children == nil {
		n.children = map[string]*node{}
	}
	if n.children[name] == nil {
		n.children[name] = &node{path: n.pathTo(name)}
	}
	return n.children[name]
}

func (n *node) pathTo(name string) string { return strings.TrimPrefix(n.path+"."+name, ".") }

// unknown names one of the parameters below n, which nothing has claimed.
func (n *node) unknown() error {
	for len(n.children) > 0 {
		n = n.children[slices.Min(slices.Collect(maps.Keys(n.children)))]
	}
	return fmt.Errorf("%w %s", ErrUnknown, n.path)
}

func (n *node) invalid(want string) error {
	return fmt.Errorf("%w %s: %q is not %s", ErrInvalid, n.path, n.value, want)
}

// Decode fills the struct that into points to. A parameter that the struct has
// no field for is an error.
func (d Dialect) Decode(form url.Values, into any) error {
	root := &node{}
	for key, values := range form {
		n := root
		for name := range strings.SplitSeq(key, ".") {
			n = n.child(name)
		}
		if len(values) != 1 {
			return fmt.Errorf("%w %s: it is given %d times", ErrInvalid, key, len(values))
		}
		n.value = values[0]
	}
	return d.decode(root, reflect.ValueOf(into).Elem(), "")
}

func (d Dialect) decode(n *node, v reflect.Value, tag reflect.StructTag) error {
	isStruct := v.Kind() == reflect.Struct && v.Type() != timeType
	switch {
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.decode(n, v.Elem(), tag)
	case n.value != "" && (isStruct || v.Kind() == reflect.Slice):
		return n.invalid("a list or a structure")
	case isStruct:
		return d.decodeStruct(n, v)
	case v.Kind() == reflect.Slice:
		return d.decodeList(n, v, tag)
	case len(n.children) > 0:
		return n.unknown()
	default:
		return decodeScalar(n, v, tag)
	}
}

func (d Dialect) decodeStruct(n *node, v reflect.Value) error {
	var missing error
	for _, f := range fieldsOf(v.Type()) {
		child := n.children[f.name]
		if f.tag.Get("required") != "" && (child == nil || child.value == "" && len(child.children) == 0) {
			missing = fmt.Errorf("%w %s", ErrMissing, n.pathTo(f.name))
		}
		if child == nil {
			continue
		}
		if err := d.decode(child, v.FieldByIndex(f.index), f.tag); err != nil {
			return err
		}
		delete(n.children, f.name)
	}
	// A misspelt parameter is both unknown and missing. The first says more.
	if len(n.children) > 0 {
		return n.unknown()
	}
	return missing
}

func (d Dialect) decodeList(n *node, v reflect.Value, tag reflect.StructTag) error {
	if d == Query && len(n.children) > 0 {
		members := n.child("member")
		delete(n.children, "member")
		if len(n.children) > 0 {
			return n.unknown()
		}
		n = members
	}
	items := make(map[int]*node, len(n.children))
	for name, child := range n.children {
		position, err := strconv.Atoi(name)
		if err != nil || position < 1 {
			return child.unknown()
		}
		items[position] = child
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, position := range slices.Sorted(maps.Keys(items)) {
		if err := d.decode(items[position], v.Index(i), tag); err != nil {
			return err
		}
	}
	return nil
}

func decodeScalar(n *node, v reflect.Value, tag reflect.StructTag) error {
	switch target := v.Addr().Interface().(type) {
	case *string:
		if enum := tag.Get("enum"); enum != "" && !slices.Contains(strings.Split(enum, ","), n.value) {
			return n.invalid("one of " + enum)
		}
		*target = n.value
	case *bool:
		if n.value != "true" && n.value != "false" {
			return n.invalid("true or false")
		}
		*target = n.value == "true"
	case *int:
		return decodeInt(n, target, tag.Get("range"))
	case *float64:
		number, err := strconv.ParseFloat(n.value, 64)
		if err != nil {
			return n.invalid("a number")
		}
		*target = number
	case *time.Time:
		if err := target.UnmarshalText([]byte(n.value)); err != nil {
			return n.invalid("an RFC 3339 time")
		}
	default:
		panic("wire: cannot decode " + v.Type().String())
	}
	return nil
}

func decodeInt(n *node, target *int, bounds string) error {
	number, err := strconv.ParseInt(n.value, 10, 32)
	if err != nil {
		return n.invalid("an integer")
	}
	*target = int(number)
	if bounds == "" {
		return nil
	}
	var low, high int
	if _, err := fmt.Sscanf(bounds, "%d,%d", &low, &high); err != nil {
		panic("wire: bad range " + bounds)
	}
	if *target < low || *target > high {
		return n.invalid(fmt.Sprintf("between %d and %d", low, high))
	}
	return nil
}
