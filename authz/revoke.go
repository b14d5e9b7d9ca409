package authz

import (
	"net/http"

	"switchboard/internal/secret"
)

// Revoke serves RFC 7009. Revoking either token of a grant ends all of it.
func (s *Server) Revoke(w http.ResponseWriter, r *http.Request) {
	ctx, f := newFlow(r.Context())
	form, err := readForm(r)
	if err == nil && form.Get("token") == "" {
		err = missing("token")
	}
	if err == nil {
		err = f.find(ctx, s.Vend, form.Get("token"), secret.AccessToken, secret.RefreshToken)
	}
	if err == nil {
		err = s.provider.NewRevocationRequest(ctx, r)
	}
	if err == nil && f.revoke {
		err = s.Vend.Surrender(ctx, f.grant)
	} else if err == nil {
		err = s.Anonymous.Admit(r) // an unknown token is no error, but it is no credential either
	}
	// fosite's own writer answers 200 to most errors, a failed revocation included.
	if err = f.or(err); err != nil {
		s.refuse(w, r, err)
		return
	}
	s.provider.WriteRevocationResponse(ctx, w, nil)
}
