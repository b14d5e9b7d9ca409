package vault

import (
	"strings"
	"testing"
)

func TestProvidersListNarrowsAGrantOnlyInTheWordsThatWereAsked(t *testing.T) {
	for answer, want := range map[string]string{
		"":                          "read write offline_access",
		"read":                      "read offline_access",
		"read openid":               "read offline_access",
		"https://example.com/reads": "read write offline_access",
	} {
		if got := strings.Join(granted([]string{"read", "write", "offline_access"}, answer), " "); got != want {
			t.Errorf("%q gives %q, want %q", answer, got, want)
		}
	}
}

func TestScopeThatAWiderOneIncludesIsNotMissing(t *testing.T) {
	const asked = "repo public_repo user user:email read:user write:packages read:packages project read:project admin:org write:org"
	for answer, want := range map[string]string{
		"repo,user,write:packages,project,admin:org": asked,
		"public_repo,user:email,read:packages":       "public_repo user:email read:packages",
	} {
		if got := strings.Join(granted(strings.Fields(asked), answer), " "); got != want {
			t.Errorf("%q gives %q, want %q", answer, got, want)
		}
	}
}
