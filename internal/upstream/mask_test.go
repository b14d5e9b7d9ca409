package upstream

import "testing"

func TestAPathIsMaskedUnlessItIsPlainWords(t *testing.T) {
	for part, isKey := range map[string]bool{
		"sk-live-9f8e7d6c5b4a39281706f5e4d3c2b1a0":        true,
		"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmVk":   true,
		"bot123456789:AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw": true,
		"c2VjcmV0+c2VjcmV0c2VjcmV0%3D":                    true,
		"key=9f8e7d6c5b4a39281706f5e4":                    true,
		"123e4567-e89b-12d3-a456-426614174000":            true,
		"qwhzkxmvbnrtplgdsfjcyaeiou":                      true,
		"QWHZK-XMVBN-RTPLG-DSFJC-YAEIO":                   true,
		"1234-5678-9012-3456-7890":                        true,
		"n8n-workflow-automation-server":                  false,
		"Customer-Support-Knowledge-Base":                 false,
		"mcp-GitHub-API-gateway-v2-2025":                  false,
		"9f8e7d6c":                                        false,
	} {
		spec := Spec{URL: "https://a-host-with-a-very-long-name.example.com/" + part + "/mcp", Token: &PastedToken{}}
		if masked, shared := spec.Masked().URL != spec.URL, spec.Credential() == Mixed; masked != isKey || shared != isKey {
			t.Errorf("%s: masked %t and shared %t, want %t", part, masked, shared, isKey)
		}
	}
}
