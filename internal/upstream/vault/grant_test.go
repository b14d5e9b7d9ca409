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
