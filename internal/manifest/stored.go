package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	strictjson "sigs.k8s.io/json"
)

// DecodeStored reads JSON that an API server has stored, which may hold fields
// newer than this program. A schema is looser than the Go types, so it can
// still fail, and the error then names the field.
func DecodeStored(text []byte, into runtime.Object) error {
	diagnose := func() error {
		d := diagnosis{lenient: true}
		d.check(span{text: text}, reflect.TypeOf(into), nil)
		var errs []error
		for _, fault := range d.faults {
			errs = append(errs, fmt.Errorf("%s: %s", fault.Field, fault.Detail))
		}
		return errors.Join(errs...)
	}
	if mayHaveHugeExponent(text) {
		if err := diagnose(); err != nil {
			return err
		}
	}
	err := strictjson.UnmarshalCaseSensitivePreserveInts(text, into)
	if err != nil {
		return cmp.Or(diagnose(), err)
	}
	return nil
}
