package installed_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/dovetail/dovetail/internal/installed"
)

func deployment(name, app string, replicas int32, containers ...corev1.Container) *appsv1.Deployment {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: name}}
	d.Spec.Replicas, d.Spec.Template.Labels = &replicas, map[string]string{"app.kubernetes.io/name": app}
	d.Spec.Template.Spec.Containers = containers
	return d
}

func find(t *testing.T, objects ...client.Object) (*installed.Controller, error) {
	return installed.Find(t.Context(), fake.NewClientBuilder().WithObjects(objects...).Build())
}

func TestWhichDeployment(t *testing.T) {
	plain := corev1.Container{Name: "controller"}
	renamed := corev1.Container{Name: "main", Env: []corev1.EnvVar{{Name: "KARPENTER_SERVICE", Value: "scaler"}}}
	for want, objects := range map[string][]client.Object{
		"ops/scaler":   {deployment("web", "web", 1, plain), deployment("scaler", "scaler", 2, renamed)},
		"ops/second":   {deployment("first", "karpenter", 0, plain), deployment("second", "dovetail", 2, plain)},
		"ops/dovetail": {deployment("dovetail", "dovetail", 0, plain)},
	} {
		if c, err := find(t, objects...); err != nil || c.Name() != want {
			t.Errorf("got %+v, %v; want %s", c, err, want)
		}
	}
	if _, err := find(t, deployment("web", "web", 1, plain)); !errors.Is(err, installed.ErrNotFound) {
		t.Errorf("got %v for a cluster with no controller", err)
	}
}

func TestSettings(t *testing.T) {
	named := func(name string) corev1.LocalObjectReference { return corev1.LocalObjectReference{Name: name} }
	c, err := find(t,
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "settings"}, Data: map[string]string{
			"CLUSTER_NAME": "shadowed", "AWS_REGION": "eu-west-1", "gates": "NodeOverlay=true",
		}},
		deployment("karpenter", "karpenter", 2, corev1.Container{Name: "proxy"}, corev1.Container{
			Name: "controller",
			Args: []string{"controller", "--of-another-version=1", "-reserved-enis=1", "--interruption-queue", "$(CLUSTER_NAME)-notices"},
			EnvFrom: []corev1.EnvFromSource{
				{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: named("settings")}},
				{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: named("extra"), Optional: new(true)}},
				{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: named("keys")}},
			},
			Env: []corev1.EnvVar{
				{Name: "CLUSTER_NAME", Value: "prod"},
				{Name: "INTERRUPTION_QUEUE", Value: "loses to the flag"},
				{Name: "FEATURE_GATES", ValueFrom: &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: named("settings"), Key: "gates"}}},
			},
		}))
	if err != nil || c.Invalid != nil {
		t.Fatal(err, c)
	}
	o := c.Options
	if o.ClusterName != "prod" || o.InterruptionQueue != "prod-notices" || o.ReservedENIs != 1 || !o.Gates.NodeOverlay || !o.Gates.ReservedCapacity {
		t.Errorf("read %+v", o)
	}
	if c.Region != "eu-west-1" || !slices.Equal(c.Unread, []string{"Secret keys"}) || c.ServiceAccount().String() != "ops/default" {
		t.Errorf("region %q, unread %q, account %s", c.Region, c.Unread, c.ServiceAccount())
	}
}

func TestInvalidSettingLeavesTheOthers(t *testing.T) {
	c, err := find(t, deployment("karpenter", "karpenter", 1, corev1.Container{Env: []corev1.EnvVar{
		{Name: "CLUSTER_NAME", Value: "prod"}, {Name: "BATCH_MAX_DURATION", Value: "soon"},
	}}))
	if err != nil || c.Invalid == nil || !strings.Contains(c.Invalid.Error(), "BATCH_MAX_DURATION") || c.Options.ClusterName != "prod" {
		t.Errorf("got %+v, %v", c, err)
	}
}
