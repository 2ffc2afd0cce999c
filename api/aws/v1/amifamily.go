package v1

import "strings"

// The AMI families.
const (
	AMIFamilyAL2          = "AL2"
	AMIFamilyAL2023       = "AL2023"
	AMIFamilyBottlerocket = "Bottlerocket"
	AMIFamilyWindows2019  = "Windows2019"
	AMIFamilyWindows2022  = "Windows2022"
	AMIFamilyWindows2025  = "Windows2025"
	AMIFamilyCustom       = "Custom"
)

// AliasVersionLatest follows a family's newest release.
const AliasVersionLatest = "latest"

// Alias is a parsed FAMILY@VERSION.
// +kubebuilder:object:generate=false
type Alias struct {
	// Family is one of the AMIFamily constants, never Custom.
	Family  string
	Version string
}

// ParseAlias splits an alias. It reports false if the family is unknown or the version is missing.
func ParseAlias(text string) (Alias, bool) {
	name, version, _ := strings.Cut(text, "@")
	if version == "" {
		return Alias{}, false
	}
	for _, family := range []string{
		AMIFamilyAL2, AMIFamilyAL2023, AMIFamilyBottlerocket,
		AMIFamilyWindows2019, AMIFamilyWindows2022, AMIFamilyWindows2025,
	} {
		if name == strings.ToLower(family) {
			return Alias{Family: family, Version: version}, true
		}
	}
	return Alias{}, false
}

// String spells the alias as a selector term does.
func (a Alias) String() string {
	return strings.ToLower(a.Family) + "@" + a.Version
}

// Alias returns the class's alias, if it selects its images by one.
func (c *EC2NodeClass) Alias() (Alias, bool) {
	for _, term := range c.Spec.AMISelectorTerms {
		if term.Alias != "" {
			return ParseAlias(term.Alias)
		}
	}
	return Alias{}, false
}

// AMIFamily returns the family in effect: spec.amiFamily, else the alias's, else Custom.
func (c *EC2NodeClass) AMIFamily() string {
	if c.Spec.AMIFamily != nil {
		return *c.Spec.AMIFamily
	}
	if alias, ok := c.Alias(); ok {
		return alias.Family
	}
	return AMIFamilyCustom
}

// WindowsBuild returns the node.kubernetes.io/windows-build label of a Windows
// family, and "" for any other.
func WindowsBuild(family string) string {
	switch family {
	case AMIFamilyWindows2019:
		return "10.0.17763"
	case AMIFamilyWindows2022:
		return "10.0.20348"
	case AMIFamilyWindows2025:
		return "10.0.26100"
	default:
		return ""
	}
}
