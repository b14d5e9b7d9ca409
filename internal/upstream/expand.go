package upstream

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"

	"switchboard/internal/text"
)

var (
	variable = regexp.MustCompile(`\$\{(?:env:)?([^}]*?)(:-[^}]*)?\}`)
	// anyVariable adds $NAME as a word of its own, with what comes before it.
	anyVariable = regexp.MustCompile(variable.String() + `|(?:^|[\s:=])\$[A-Z_][A-Z0-9_]*\b`)
)

// Expander puts environment variables into text, and remembers the first that is not set.
type Expander struct{ Err error }

// Expand replaces ${NAME}, ${env:NAME} and ${NAME:-default}.
func (x *Expander) Expand(s string) string {
	return variable.ReplaceAllStringFunc(s, func(reference string) string {
		parts := variable.FindStringSubmatch(reference)
		value, set := os.LookupEnv(parts[1])
		if !set && parts[2] == "" && x.Err == nil {
			x.Err = fmt.Errorf("${%s} is not a variable in this program's environment; set one and name it, or write the value", text.Clip(parts[1], 100))
		}
		return cmp.Or(value, strings.TrimPrefix(parts[2], ":-"))
	})
}

// ExpandHidden is Expand for a value that is never shown again, where nobody would see a $NAME that
// was left in it. So it replaces that too. Its error names the field only, since the rest may be a secret.
func (x *Expander) ExpandHidden(field, s string) string {
	return anyVariable.ReplaceAllStringFunc(s, func(reference string) string {
		if strings.HasSuffix(reference, "}") {
			return x.Expand(reference)
		}
		before, name, _ := strings.Cut(reference, "$")
		if value, set := os.LookupEnv(name); set {
			return before + value
		} else if strings.HasSuffix(strings.TrimSpace(s), "$"+name) && x.Err == nil {
			x.Err = fmt.Errorf("%s: it ends in a variable that is not set; set that or, if the $ is a part of the value, put the value in a variable", text.Clip(field, 100))
		}
		return reference
	})
}

// ExpandOAuth expands a provider's addresses and our client there.
func (x *Expander) ExpandOAuth(o OAuth) *OAuth {
	for field, value := range map[string]*string{
		"issuer": &o.Issuer, "authorization_endpoint": &o.AuthorizationEndpoint, "token_endpoint": &o.TokenEndpoint,
		"client_id": &o.ClientID, "client_secret": &o.ClientSecret,
	} {
		*value = x.ExpandHidden(field, *value)
	}
	return &o
}

func (x *Expander) expandAll(values map[string]Scalar) map[string]string {
	expanded := map[string]string{}
	for name, value := range values {
		expanded[name] = x.ExpandHidden(name, string(value))
	}
	return expanded
}
