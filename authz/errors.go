package authz

import (
	"errors"
	"net/http"
	"strings"

	"github.com/ory/fosite"

	"switchboard/authz/client"
	"switchboard/internal/fault"
	"switchboard/internal/gate"
)

var (
	errInvalidTarget = &fosite.RFC6749Error{ // RFC 8707, which fosite lacks
		ErrorField: "invalid_target", DescriptionField: "The resource is not valid here.", CodeField: http.StatusBadRequest,
	}
	errDeadGrant = fosite.ErrInvalidGrant.WithHint("It has expired or was revoked.")
)

func missing(parameter string) error {
	return fosite.ErrInvalidRequest.WithHintf("The parameter %s is missing.", parameter)
}

// describe is an error's most specific text, in the characters that RFC 6749 allows there.
func describe(e *fosite.RFC6749Error) string {
	if e.HintField != "" {
		return printable(e.HintField)
	}
	return printable(e.DescriptionField)
}

func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if r == '"' {
			return '\''
		} else if r < ' ' || r > '~' || r == '\\' {
			return '?'
		}
		return r
	}, s)
}

// refuse answers a request to the token or revocation endpoint. A refusal counts against the
// caller's address and a success never does, since all of a hosted client's users share a few.
func (s *Server) refuse(w http.ResponseWriter, r *http.Request, err error) {
	e, ok := errors.AsType[*fosite.RFC6749Error](err)
	if !ok || e.CodeField >= http.StatusInternalServerError {
		writeFault(w, r, err, "invalid_request")
		return
	}
	if err := s.Anonymous.Admit(r); err != nil {
		writeFault(w, r, err, "")
		return
	}
	description := describe(e)
	if e.CodeField == http.StatusUnauthorized {
		if _, _, basic := r.BasicAuth(); basic {
			w.Header().Set("WWW-Authenticate", `Basic realm="switchboard"`)
		}
		if description = "The client is unknown, or its secret is wrong."; errors.Is(err, client.ErrBlocked) {
			description = client.ErrBlocked.Message
		}
	}
	gate.Refuse(w, e.CodeField, e.ErrorField, description)
}

// writeFault answers in OAuth's format. invalid is the error code for input that is at fault.
func writeFault(w http.ResponseWriter, r *http.Request, err error, invalid string) {
	f := fault.Public(r.Context(), err)
	code := invalid
	switch f.Code {
	case fault.Internal, fault.Throttled:
		code = "temporarily_unavailable"
	case fault.Forbidden:
		code = "access_denied"
	}
	f.SetRetryAfter(w.Header())
	gate.Refuse(w, f.Code.Status(), code, printable(f.Error()))
}
