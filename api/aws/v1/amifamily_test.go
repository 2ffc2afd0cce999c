package v1

import "testing"

func TestParseAlias(t *testing.T) {
	for text, want := range map[string]Alias{
		"al2@latest":          {AMIFamilyAL2, "latest"},
		"al2023@v20240807":    {AMIFamilyAL2023, "v20240807"},
		"bottlerocket@1.10.0": {AMIFamilyBottlerocket, "1.10.0"},
		"windows2025@latest":  {AMIFamilyWindows2025, "latest"},
	} {
		if got, ok := ParseAlias(text); !ok || got != want || got.String() != text {
			t.Errorf("ParseAlias(%q) = %v, %t", text, got, ok)
		}
	}
	for _, text := range []string{"", "al2023", "al2023@", "@latest", "custom@latest", "AL2@latest"} {
		if got, ok := ParseAlias(text); ok {
			t.Errorf("ParseAlias(%q) = %v", text, got)
		}
	}
}

func TestAMIFamilyInEffect(t *testing.T) {
	for spec, want := range map[string]string{
		`{amiSelectorTerms: [{alias: bottlerocket@latest}]}`:              AMIFamilyBottlerocket,
		`{amiSelectorTerms: [{alias: al2023@latest}], amiFamily: Custom}`: AMIFamilyCustom,
		`{amiSelectorTerms: [{id: ami-1}], amiFamily: AL2}`:               AMIFamilyAL2,
		`{}`: AMIFamilyCustom,
	} {
		if got := classFrom(t, spec).AMIFamily(); got != want {
			t.Errorf("family of %s = %s, want %s", spec, got, want)
		}
	}
}
