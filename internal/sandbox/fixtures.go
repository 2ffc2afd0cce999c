package sandbox

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dovetail/dovetail/api/crds"
)

//go:embed manifests/*.yaml
var manifests embed.FS

// allFeatures turns every gate on, so that whatever a manifest uses can be tried.
const allFeatures = "ReservedCapacity=true,SpotToSpotConsolidation=true,NodeRepair=true,NodeOverlay=true,StaticCapacity=true,CapacityBuffer=true"

func clusterCRDs() ([]*apiextensionsv1.CustomResourceDefinition, error) {
	text, err := manifests.ReadFile("manifests/securitygrouppolicy.yaml")
	if err != nil {
		return nil, err
	}
	policy := &apiextensionsv1.CustomResourceDefinition{}
	if err := yaml.UnmarshalStrict(text, policy); err != nil {
		return nil, err
	}
	return append(crds.All(), policy), nil
}

func (s *Sandbox) applyFixtures(ctx context.Context) error {
	settings := map[string]string{
		"CLUSTER_NAME":              ClusterName,
		"CLUSTER_ENDPOINT":          s.Config.Host,
		"INTERRUPTION_QUEUE":        ClusterName,
		"FEATURE_GATES":             allFeatures,
		"DISABLE_LEADER_ELECTION":   "true",
		"LEADER_ELECTION_NAMESPACE": ControllerNamespace,
	}
	maps.Copy(settings, s.options.ControllerEnv)
	var variables []string
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		variables = append(variables, fmt.Sprintf("            - {name: %q, value: %q}", name, settings[name]))
	}
	clusterDNS := s.options.serviceCIDR().Addr()
	for range 10 { // EKS gives DNS the tenth address
		clusterDNS = clusterDNS.Next()
	}
	fill := strings.NewReplacer(
		"${CLUSTER_DNS}", clusterDNS.String(),
		"${ROLE_ARN}", s.AWS.ControllerRoleARN(),
		"            # ${SETTINGS}", strings.Join(variables, "\n"),
	)

	for _, name := range []string{"manifests/controller.yaml", "manifests/addons.yaml"} {
		text, err := manifests.ReadFile(name)
		if err != nil {
			return err
		}
		if err := s.Apply(ctx, []byte(fill.Replace(string(text)))); err != nil {
			return err
		}
	}
	return nil
}

// Apply creates or updates the objects in a YAML or JSON stream, in order, by server-side apply. Objects that need a
// namespace and name none go into default.
func (s *Sandbox) Apply(ctx context.Context, stream []byte) error {
	decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(stream), 4096)
	for {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading a manifest: %w", err)
		}
		if len(object.Object) == 0 {
			continue
		}
		items := []unstructured.Unstructured{*object}
		if object.IsList() {
			list, err := object.ToList()
			if err != nil {
				return fmt.Errorf("reading a manifest: %w", err)
			}
			items = list.Items
		}
		for _, item := range items {
			if err := s.applyObject(ctx, &item); err != nil {
				return fmt.Errorf("applying %s %q: %w", item.GetKind(), item.GetName(), err)
			}
		}
	}
}

func (s *Sandbox) applyObject(ctx context.Context, object *unstructured.Unstructured) error {
	namespaced, err := s.Client.IsObjectNamespaced(object)
	if err != nil {
		return err
	}
	if namespaced && object.GetNamespace() == "" {
		object.SetNamespace("default")
	}
	return s.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("sandbox"), client.ForceOwnership)
}
