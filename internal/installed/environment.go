package installed

import (
	"context"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// environment is a container's variables, as far as they can be known from outside.
type environment struct {
	values map[string]string
	unread []string
}

func environmentOf(ctx context.Context, reader client.Reader, namespace string, container *corev1.Container) *environment {
	e := &environment{values: map[string]string{}}
	configMap := func(name string, optional *bool) map[string]string {
		var found corev1.ConfigMap
		err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &found)
		if absent := apierrors.IsNotFound(err) && ptr.Deref(optional, false); err != nil && !absent {
			e.skip("ConfigMap " + name)
		}
		return found.Data
	}
	for _, source := range container.EnvFrom {
		if source.SecretRef != nil {
			e.skip("Secret " + source.SecretRef.Name)
		} else if ref := source.ConfigMapRef; ref != nil {
			for key, value := range configMap(ref.Name, ref.Optional) {
				e.values[source.Prefix+key] = value
			}
		}
	}
	for _, variable := range container.Env {
		switch from := variable.ValueFrom; {
		case from == nil:
			e.values[variable.Name] = e.expand(variable.Value)
		case from.ConfigMapKeyRef != nil:
			ref := from.ConfigMapKeyRef
			if value, found := configMap(ref.Name, ref.Optional)[ref.Key]; found {
				e.values[variable.Name] = value
			}
		case from.SecretKeyRef != nil:
			delete(e.values, variable.Name)
			e.skip("Secret " + from.SecretKeyRef.Name)
		case from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace":
			e.values[variable.Name] = namespace
		}
	}
	return e
}

func (e *environment) skip(source string) {
	if !slices.Contains(e.unread, source) {
		e.unread = append(e.unread, source)
	}
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// expand replaces $(NAME) as the kubelet does.
func (e *environment) expand(text string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, known := e.values[match[2:len(match)-1]]; known {
			return value
		}
		return match
	})
}
