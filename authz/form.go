package authz

import (
	"cmp"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"github.com/ory/fosite"

	"switchboard/internal/fault"
	"switchboard/internal/text"
)

// readForm parses the body of a request to the token or revocation endpoint, for fosite too.
func readForm(r *http.Request) (url.Values, error) {
	if media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); media != "application/x-www-form-urlencoded" {
		return nil, fosite.ErrInvalidRequest.WithHint("Send the parameters as application/x-www-form-urlencoded.")
	}
	if err := r.ParseForm(); err != nil {
		return nil, fault.Unreadable(err)
	}
	if user, _, ok := r.BasicAuth(); ok {
		if id, _ := url.QueryUnescape(user); cmp.Or(r.PostForm.Get("client_id"), id) != id {
			return nil, fosite.ErrInvalidRequest.WithHint("The header and the body name different clients.")
		}
	}
	// We advertise no assertions. A client that sends one anyway is judged without it.
	r.PostForm.Del("client_assertion_type")
	return r.PostForm, checkRepeats(r.PostForm)
}

// checkRepeats refuses a parameter with two different values, which two readers could take
// differently. Only resource may have several (RFC 8707).
func checkRepeats(params url.Values) error {
	for name, values := range params {
		for _, value := range values[1:] {
			if value != values[0] && name != "resource" {
				return fosite.ErrInvalidRequest.WithHintf("The parameter %s is given twice.", text.Clip(name, 40))
			}
		}
	}
	return nil
}

// parseQuery reads an authorization request. Go drops a parameter that has a bare semicolon,
// which is legal in a query and does turn up in state.
func parseQuery(raw string) (url.Values, error) {
	params, err := url.ParseQuery(strings.ReplaceAll(raw, ";", "%3B"))
	if err != nil {
		return nil, fault.New(fault.Invalid, "the link is damaged; start again from the app")
	}
	return params, nil
}
