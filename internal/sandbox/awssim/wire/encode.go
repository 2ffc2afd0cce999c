package wire

import (
	"bytes"
	"encoding/xml"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"
)

// Encode renders the fields of a struct as a sequence of XML elements. It leaves
// out nil pointers, empty strings, zero times and empty maps. A map is a list of
// keys and values, which is how AWS writes tags.
func (d Dialect) Encode(v any) []byte {
	e := encoder{dialect: d}
	e.content(reflect.Indirect(reflect.ValueOf(v)))
	return e.Bytes()
}

type encoder struct {
	bytes.Buffer
	dialect Dialect
}

// pair keeps an empty value on the wire, where clients expect it.
type pair struct{ Key, Value *string }

func (e *encoder) element(name string, v reflect.Value) {
	e.WriteString("<" + name + ">")
	e.content(reflect.Indirect(v))
	e.WriteString("</" + name + ">")
}

func (e *encoder) content(v reflect.Value) {
	switch {
	case v.Type() == timeType:
		t, _ := reflect.TypeAssert[time.Time](v)
		e.WriteString(t.UTC().Format(TimeLayout))
	case v.Kind() == reflect.Struct:
		e.fields(v)
	case v.Kind() == reflect.Slice:
		name := e.itemName(v.Type().Elem())
		for i := range v.Len() {
			e.element(name, v.Index(i))
		}
	case v.Kind() == reflect.Map:
		entries, _ := reflect.TypeAssert[map[string]string](v.Convert(reflect.TypeFor[map[string]string]()))
		var pairs []pair
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			pairs = append(pairs, pair{&key, new(entries[key])})
		}
		e.content(reflect.ValueOf(pairs))
	default:
		_ = xml.EscapeText(e, []byte(Text(v))) // A buffer cannot fail.
	}
}

func (e *encoder) fields(v reflect.Value) {
	for _, f := range fieldsOf(v.Type()) {
		value := v.FieldByIndex(f.index)
		if absent(value) {
			continue
		}
		if e.dialect == EC2 {
			e.element(f.element, value)
		} else {
			e.element(f.name, value)
		}
	}
}

func absent(v reflect.Value) bool {
	if v.Kind() == reflect.Map {
		return v.Len() == 0
	}
	return (v.Kind() == reflect.Pointer || v.Kind() == reflect.String || v.Type() == timeType) && v.IsZero()
}

func (e *encoder) itemName(t reflect.Type) string {
	// This is the one list in EC2's replies that does not hold items.
	if e.dialect == Query || t.Name() == "InferenceDeviceInfo" {
		return "member"
	}
	return "item"
}

// Text is a string, boolean or number as the wire has it.
func Text(v reflect.Value) string {
	switch {
	case v.Kind() == reflect.String:
		return v.String()
	case v.Kind() == reflect.Bool:
		return strconv.FormatBool(v.Bool())
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanFloat():
		return strconv.FormatFloat(v.Float(), 'f', -1, 64)
	default:
		panic("wire: cannot encode " + v.Type().String())
	}
}
