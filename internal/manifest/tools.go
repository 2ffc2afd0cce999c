package manifest

import (
	"path/filepath"
	"slices"
	"strings"
)

// This file knows what Helm and Kustomize keep and print besides manifests.

const (
	helmChartFile = "Chart.yaml"
	causeChart    = "this is a Helm chart; render it first: helm template NAME CHART | dovetail plan -f -"
	causeRelease  = "this is the summary of a Helm release; use helm template, or helm get manifest"
)

func keysOf(object span) []string {
	var keys []string
	for _, member := range children(object) {
		keys = append(keys, member.key)
	}
	return keys
}

// isPullReceipt recognises the two lines that Helm prints before a chart from an OCI registry.
func isPullReceipt(object span) bool {
	return slices.Equal(keysOf(object), []string{"Pulled", "Digest"})
}

// missingKindCause explains a document that has no kind.
func missingKindCause(object span) string {
	if slices.Contains(keysOf(object), "LAST DEPLOYED") {
		return causeRelease
	}
	return "kind: missing; is this a Kubernetes manifest?"
}

// isIdleHook reports whether Helm renders the object but would not create it to install or upgrade.
func isIdleHook(value Resource) bool {
	hooks := value.GetAnnotations()["helm.sh/hook"]
	return hooks != "" && value.GetUID() == "" && !strings.Contains(hooks, "-install") && !strings.Contains(hooks, "-upgrade")
}

func isKustomization(object span, h *header) bool {
	name := filepath.Base(object.source.File)
	return strings.HasPrefix(h.APIVersion, "kustomize.config.k8s.io/") ||
		h.Kind == "" && strings.TrimSuffix(name, filepath.Ext(name)) == "kustomization"
}

// cosmeticFields are those of a kustomization that leave the number and size of pods alone.
var cosmeticFields = []string{
	"apiVersion", "kind", "metadata", "namespace", "namePrefix", "nameSuffix", "labels", "commonLabels",
	"commonAnnotations", "images", "configMapGenerator", "secretGenerator", "generatorOptions", "sortOptions",
}

// kustomizationFault returns the first field by which Kustomize would build
// other pods than the files beside it hold.
func kustomizationFault(object span) (child, bool) {
	for _, member := range children(object) {
		if member.key != "resources" {
			if !slices.Contains(cosmeticFields, member.key) {
				return member, true
			}
			continue
		}
		for _, item := range children(member.span) {
			if path := unquote(item.text); !filepath.IsLocal(path) || strings.Contains(path, ":") || strings.Contains(path, ".com/") {
				return member, true
			}
		}
	}
	return child{}, false
}
