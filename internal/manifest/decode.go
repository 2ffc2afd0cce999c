package manifest

import (
	"cmp"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	strictjson "sigs.k8s.io/json"
)

// outcome is what one chunk held.
type outcome struct {
	// namespace is for objects that name none.
	namespace string

	objects []Object
	// skipped has the kind of each unrelated object.
	skipped []string
	errors  []error
	caveats []caveat
}

func (o *outcome) decodeChunk(c chunk) {
	switch {
	case c.err != nil:
		o.errors = append(o.errors, c.err)
	case c.header != nil:
		o.decodeObject(c.span, c.header)
	default:
		documents, err := yamlToJSON(c.span)
		if err != nil {
			o.errors = append(o.errors, err)
		}
		for _, document := range documents {
			for _, item := range appendItems(nil, document, metav1.TypeMeta{}) {
				o.decodeChunk(item)
			}
		}
	}
}

func (o *outcome) decodeObject(object span, h *header) {
	fail := func(line int, cause string) {
		o.errors = append(o.errors, &Error{Source: Source{File: object.source.File, Line: line}, Object: h.describe(), Cause: cause})
	}
	k, err := lookUpKind(h.TypeMeta)
	switch {
	case h.repeated != nil:
		fail(h.repeated.line, h.repeated.key+": appears twice; separate objects with a line of ---")
	case isKustomization(object, h):
		o.skipped = append(o.skipped, "Kustomization")
		if fault, found := kustomizationFault(object); found {
			fail(fault.line, fault.key+": only Kustomize can apply this; build first: kubectl kustomize DIR | dovetail plan -f -")
		}
	case h.Kind == "" && isPullReceipt(object):
	case h.Kind == "":
		fail(object.source.Line, missingKindCause(object))
	case h.APIVersion == "":
		fail(object.source.Line, "apiVersion: missing")
	case h.Kind == "List":
		fail(object.source.Line, "items: must be a list of objects")
	case err != nil:
		fail(object.source.Line, cmp.Or(templateCause([]byte(h.APIVersion+" "+h.Kind)), err.Error()))
	case k == nil:
		o.skipped = append(o.skipped, h.Kind)
		if standsForPods(object) {
			o.caveats = append(o.caveats, caveat{operated, h.describe()})
		}
	case len(object.text) > MaxObjectBytes:
		fail(object.source.Line, causeTooLarge)
	default:
		admitted, faults := o.admit(k, object)
		for _, fault := range faults[:min(len(faults), maxErrorsShown+1)] {
			fail(explain(object, fault))
		}
		if len(faults) == 0 {
			o.keep(admitted, object, h)
		}
	}
}

func (o *outcome) keep(admitted Object, object span, h *header) {
	if isIdleHook(admitted.Value) {
		o.caveats = append(o.caveats, caveat{idleHooks, h.describe()})
		return
	}
	if admitted.Value.GetUID() == "" {
		o.caveats = append(o.caveats, caveatsOf(admitted.Value, object, h)...)
	}
	o.objects = append(o.objects, admitted)
}

// admit takes an object through the API server's steps, and stops at the first that fails.
func (o *outcome) admit(k *kind, object span) (Object, field.ErrorList) {
	value, faults := o.decodeStrictly(k, object)
	if len(faults) == 0 && k.schema != nil {
		value, faults = k.schema.admit(object.text, k.new())
	}
	if len(faults) > 0 {
		return Object{}, faults
	}
	value.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
	value = upgrade(value)
	value.SetManagedFields(nil) // Often half of a dumped object, and of no use to a plan.
	replicas := replicasOf(value)
	admitted := Object{Value: value, Source: object.source, ReplicasOmitted: replicas != nil && *replicas == nil}
	if k.namespaced {
		value.SetNamespace(cmp.Or(value.GetNamespace(), o.namespace))
	} else {
		value.SetNamespace("")
	}
	setDefaults(value)
	return admitted, validate(value)
}

func (o *outcome) decodeStrictly(k *kind, object span) (Resource, field.ErrorList) {
	value := k.new()
	diagnose := func() diagnosis { return diagnoseObject(object, reflect.TypeOf(value)) }
	if mayHaveHugeExponent(object.text) {
		if found := diagnose(); len(found.faults) > 0 {
			return nil, found.faults
		}
	}
	objections, err := strictjson.UnmarshalStrict(object.text, value)
	if err == nil && len(objections) == 0 {
		return value, nil
	}
	if err != nil && blankZeroFractions(object) {
		return o.decodeStrictly(k, object)
	}

	found := diagnose()
	if err == nil && len(found.faults) == 0 && value.GetUID() != "" {
		// A cluster stored this object, so its unknown fields are newer than this program.
		for _, unknown := range found.unknown {
			o.caveats = append(o.caveats, caveat{newerFields, k.Kind + " " + unknown.Field})
		}
		return value, nil
	}
	if faults := append(found.faults, found.unknown...); len(faults) > 0 {
		return nil, faults
	}
	return nil, field.ErrorList{problem(nil, cmp.Or(append([]error{err}, objections...)...).Error())}
}

// problem is a fault that is told in its own words.
func problem(path *field.Path, detail string) *field.Error {
	return &field.Error{Type: field.ErrorTypeInternal, Field: path.String(), Detail: detail}
}

// explain returns the line of a fault and its cause.
func explain(object span, fault *field.Error) (int, string) {
	at, exact := find(object, fault.Field)
	cause := fault.ErrorBody()
	if _, omitted := fault.BadValue.(field.OmitValueType); omitted || fault.Type == field.ErrorTypeInternal {
		cause = fault.Detail
	}
	if exact && !at.isObject() && len(at.text) < maxErrorRunes {
		cause = cmp.Or(templateCause(at.text), cause)
	}
	if fault.Field == (*field.Path)(nil).String() {
		return at.line, cause
	}
	return at.line, fault.Field + ": " + cause
}
