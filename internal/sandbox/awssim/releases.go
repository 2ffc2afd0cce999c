package awssim

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

// The variants of an image.
const (
	standard = "standard"
	nvidia   = "nvidia"
	neuron   = "neuron"
)

// A build is one EKS-optimized image, and the SSM parameters that name it.
type build struct {
	Image
	// latest and pinned lack the prefix of public parameters and the final /image_id.
	latest, pinned string
}

// A family lists the builds of one version for one minor version of Kubernetes.
type family func(minor int, version string) []build

var families = map[string]family{
	"al2":          al2Builds,
	"al2023":       al2023Builds,
	"bottlerocket": bottlerocketBuilds,
	"windows":      windowsBuilds,
}

// firstReleases are the days on which the images of a new account came out.
var firstReleases = []time.Time{
	time.Date(2025, time.September, 15, 0, 0, 0, 0, time.UTC),
	time.Date(2026, time.May, 20, 0, 0, 0, 0, time.UTC),
	time.Date(2026, time.July, 15, 0, 0, 0, 0, time.UTC),
}

// firstBottlerocket is the minor version of Bottlerocket's first release here.
const firstBottlerocket = 47

func kubernetesVersion(minor int) string { return fmt.Sprintf("1.%d", minor) }

func al2023Builds(minor int, version string) []build {
	var builds []build
	for _, b := range [][2]string{{x86, standard}, {x86, nvidia}, {x86, neuron}, {arm, standard}, {arm, nvidia}} {
		folder := fmt.Sprintf("eks/optimized-ami/1.%d/amazon-linux-2023/%s/%s/", minor, b[0], b[1])
		name := fmt.Sprintf("amazon-eks-node-al2023-%s-%s-1.%d-v%s", b[0], b[1], minor, version)
		builds = append(builds, build{Image{Name: name, OS: AL2023, Architecture: b[0], Variant: b[1]}, folder + "recommended", folder + name})
	}
	return builds
}

func al2Builds(minor int, version string) []build {
	const lastMinor = 32
	if minor > lastMinor {
		return nil
	}
	var builds []build
	for _, b := range [][3]string{{x86, standard, ""}, {arm, standard, "-arm64"}, {x86, nvidia, "-gpu"}} {
		folder := fmt.Sprintf("eks/optimized-ami/1.%d/amazon-linux-2%s/", minor, b[2])
		name := fmt.Sprintf("amazon-eks%s-node-1.%d-v%s", b[2], minor, version)
		builds = append(builds, build{Image{Name: name, OS: AL2, Architecture: b[0], Variant: b[1]}, folder + "recommended", folder + name})
	}
	return builds
}

func bottlerocketBuilds(minor int, version string) []build {
	var builds []build
	for _, b := range [][3]string{{x86, standard, ""}, {arm, standard, ""}, {x86, nvidia, "-nvidia"}, {arm, nvidia, "-nvidia"}} {
		flavor := fmt.Sprintf("aws-k8s-1.%d%s", minor, b[2])
		folder := fmt.Sprintf("bottlerocket/%s/%s/", flavor, b[0])
		name := fmt.Sprintf("bottlerocket-%s-%s-v%s", flavor, strings.Replace(b[0], arm, "aarch64", 1), version)
		builds = append(builds, build{Image{Name: name, OS: Bottlerocket, Architecture: b[0], Variant: b[1]}, folder + "latest", folder + version})
	}
	return builds
}

func windowsBuilds(minor int, version string) []build {
	const firstMinorOf2025 = 35
	systems := []OS{Windows2019, Windows2022}
	if minor >= firstMinorOf2025 {
		systems = append(systems, Windows2025)
	}
	var builds []build
	for _, os := range systems {
		name := fmt.Sprintf("Windows_Server-%s-English-Core-EKS_Optimized-1.%d", strings.TrimPrefix(string(os), "Windows"), minor)
		builds = append(builds, build{Image: Image{Name: name + "-" + version, OS: os}, latest: "ami-windows-latest/" + name})
	}
	return builds
}

// release publishes the next version of every family, and returns the images' ids.
func (s *Simulator) release() ([]string, error) {
	// Later releases get the days that follow the last fixed one, so that their
	// names do not depend on the clock. They are still the newest images.
	last := len(firstReleases) - 1
	day := firstReleases[min(s.releases, last)].AddDate(0, 0, max(s.releases-last, 0))
	created := day
	if s.releases > last && s.now.After(day) {
		created = s.now
	}
	var ids []string
	for _, name := range []string{"al2023", "al2", "bottlerocket", "windows"} {
		version := day.Format("20060102")
		if name == "bottlerocket" {
			version = fmt.Sprintf("1.%d.0", firstBottlerocket+s.releases)
		}
		published, err := s.publish(families[name], version, created, true)
		if err != nil {
			return nil, err
		}
		ids = append(ids, published...)
	}
	s.releases++
	return ids, nil
}

var pinnedAlias = regexp.MustCompile(`^(al2|al2023|bottlerocket)@v?([0-9.]+)$`)

// addRelease publishes an old version, which "latest" does not point to.
func (s *Simulator) addRelease(alias *string) error {
	parts := pinnedAlias.FindStringSubmatch(*alias)
	if parts == nil {
		return fmt.Errorf("%q is not like al2023@v20240807, al2@v20240807 or bottlerocket@v1.20.4", *alias)
	}
	_, err := s.publish(families[parts[1]], parts[2], firstReleases[0].AddDate(0, 0, -1), false)
	return err
}

// publish makes images for the cluster's version of Kubernetes and the one before.
func (s *Simulator) publish(builds family, version string, created time.Time, latest bool) ([]string, error) {
	var current int
	if _, err := fmt.Sscanf(s.opts.KubernetesVersion, "1.%d", &current); err != nil || kubernetesVersion(current) != s.opts.KubernetesVersion {
		return nil, fmt.Errorf("the Kubernetes version %q is not like 1.34", s.opts.KubernetesVersion)
	}
	var ids []string
	for _, minor := range []int{current, current - 1} {
		for _, b := range builds(minor, version) {
			b.ID, b.Owner, b.Created, b.KubernetesVersion = idFor(imageKind.idPrefix, b.Name), amazon, created, kubernetesVersion(minor)
			if s.images[b.ID] == nil {
				if err := s.addImage(&b.Image); err != nil {
					return nil, err
				}
			}
			if b.pinned != "" {
				s.putParameter(publicParameters+b.pinned+"/image_id", b.ID)
			}
			if latest {
				s.putParameter(publicParameters+b.latest+"/image_id", b.ID)
			}
			ids = append(ids, b.ID)
		}
	}
	return ids, nil
}
