package upstream

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"switchboard/internal/text"
)

var (
	variable     = regexp.MustCompile(`\$\{(?:env:)?([^}]*?)(:-[^}]*)?\}`)
	bareVariable = regexp.MustCompile(`(^|[\s:])\$[A-Z_][A-Z0-9_]*\s*$`)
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

// ExpandHidden is Expand for a value that is never shown again, so that nobody would see a $NAME that was left in it.
func (x *Expander) ExpandHidden(s string) string {
	if bareVariable.MatchString(s) && x.Err == nil {
		x.Err = errors.New("a value ends in a variable without braces; write it as ${NAME}")
	}
	return x.Expand(s)
}

// ExpandOAuth expands a provider's addresses and our client there.
func (x *Expander) ExpandOAuth(o OAuth) *OAuth {
	for _, value := range []*string{&o.Issuer, &o.AuthorizationEndpoint, &o.TokenEndpoint, &o.ClientID, &o.ClientSecret} {
		*value = x.ExpandHidden(*value)
	}
	return &o
}

func (x *Expander) expandAll(values map[string]Scalar) map[string]string {
	expanded := map[string]string{}
	for name, value := range values {
		expanded[name] = x.ExpandHidden(string(value))
	}
	return expanded
}
