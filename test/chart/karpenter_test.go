package chart

import (
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

const (
	karpenterValues = "--values=testdata/karpenter.yaml"
	ownImage        = "--set=image.repository=example.com/dovetail,image.tag=v1"
)

// chartIn returns the path of one of Karpenter's charts, which are no part of this project.
func chartIn(t *testing.T, variable string) string {
	t.Helper()
	path := os.Getenv(variable)
	if path == "" {
		t.Skip(variable + " is not set")
	}
	return path
}

// watchRelease returns a check that a release of Karpenter's chart keeps its identity, and runs the expected image.
func (c *cluster) watchRelease(name string) (check func(when string, dovetail bool)) {
	checkKept := c.populate()
	identity := func() string {
		return c.kubectl("get", "deployment/"+name, "serviceaccount/"+name, "service/"+name, "pdb/karpenter", "-o",
			`jsonpath={range .items[*]}{.metadata.uid} {.metadata.annotations.eks\.amazonaws\.com/role-arn} {.spec.selector} {.spec.template.spec.serviceAccountName}{"\n"}{end}`)
	}
	before, karpenter := identity(), c.deployment(name).Spec.Template.Spec.Containers[0]
	return func(when string, dovetail bool) {
		c.Helper()
		checkKept(when)
		equal(c, "the release "+when, identity(), before)
		containers, image := c.deployment(name).Spec.Template.Spec.Containers, karpenter.Image
		if dovetail {
			image = "example.com/dovetail:v1"
		} else {
			equal(c, "the container "+when, containers[0], karpenter)
		}
		equal(c, "containers "+when, len(containers), 1)
		equal(c, "the image "+when, containers[0].Image, image)
		equal(c, "resources "+when, containers[0].Resources, karpenter.Resources)
		equal(c, "settings "+when, resolve(c.T, settings(containers[0].Env)), resolve(c.T, settings(karpenter.Env)))
		c.kubectl("auth", "can-i", "patch", "nodeclaims.karpenter.sh", "--as=system:serviceaccount:kube-system:"+name)
	}
}

// settings leaves out the variables that are not the controller's flags.
func settings(env []corev1.EnvVar) []corev1.EnvVar {
	return slices.DeleteFunc(slices.Clone(env), func(variable corev1.EnvVar) bool {
		return slices.Contains([]string{"AWS_REGION", "KUBERNETES_MIN_VERSION", "SYSTEM_NAMESPACE"}, variable.Name)
	})
}

func TestUpgradeFromKarpenterAndBack(t *testing.T) {
	theirs := chartIn(t, "KARPENTER_CHART")
	c := newCluster(t)
	c.helm("install", "prod", theirs, karpenterValues)
	check := c.watchRelease("prod-karpenter")

	c.wantRefusal("may be Karpenter's image", "upgrade", "prod", chart, "--reuse-values")
	c.wantRefusal("tag or digest of the running Karpenter", "upgrade", "prod", chart, "--reuse-values", "--set=controller.image.repository=example.com/dovetail")
	check("after refused upgrades", false)

	c.helm("upgrade", "prod", chart, "--reuse-values", ownImage)
	check("after an upgrade that reuses values", true)
	c.helm("rollback", "prod")
	check("after a rollback", false)

	notes := c.helm("upgrade", "prod", chart, karpenterValues, ownImage)
	check("after an upgrade", true)
	if c.ownCRDs() != 0 || !strings.Contains(notes, "nodeclaims.karpenter.sh") {
		t.Errorf("Karpenter's CRDs were changed, or not named:\n%s", notes)
	}
	c.handOverCRDs("prod")
	c.helm("upgrade", "prod", chart, "--reuse-values")
	check("with the CRDs handed over", true)
	equal(t, "own CRDs", c.ownCRDs(), 5)

	c.helm("upgrade", "prod", theirs, karpenterValues)
	check("after going back", false)
}

func TestUpgradeBesideKarpentersCRDRelease(t *testing.T) {
	theirs, theirCRDs := chartIn(t, "KARPENTER_CHART"), chartIn(t, "KARPENTER_CRD_CHART")
	c := newCluster(t)
	c.helm("install", "karpenter-crd", theirCRDs)
	c.helm("install", "karpenter", theirs, karpenterValues, "--skip-crds")
	check := c.watchRelease("karpenter")

	c.helm("upgrade", "karpenter", chart, karpenterValues, ownImage)
	check("after an upgrade", true)
	equal(t, "own CRDs", c.ownCRDs(), 0)

	c.helm("upgrade", "karpenter-crd", theirCRDs, `--set=additionalAnnotations.helm\.sh/resource-policy=keep`)
	c.helm("uninstall", "karpenter-crd")
	c.handOverCRDs("karpenter")
	c.helm("upgrade", "karpenter", chart, "--reuse-values")
	check("with the CRDs handed over", true)
	equal(t, "own CRDs", c.ownCRDs(), 5)

	c.helm("rollback", "karpenter", "1")
	check("after a rollback", false)
}
