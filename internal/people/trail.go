package people

import (
	"context"
	"strings"

	"switchboard/internal/audit"
	"switchboard/internal/paging"
	"switchboard/internal/text"
)

// Trail lists the actor's audit entries or, for an admin, everyone's. The filter is as it was typed.
func (s *Service) Trail(ctx context.Context, by Actor, typed audit.Filter, page paging.Request) (paging.Page[audit.Entry], error) {
	kind, err := audit.ParseKind(typed.Kind)
	if err != nil {
		return paging.Page[audit.Entry]{}, err
	}
	f := audit.Filter{Owner: text.Fold(typed.Owner), ClientID: strings.TrimSpace(typed.ClientID), Endpoint: text.Hyphenate(typed.Endpoint), Kind: kind}
	if !by.Admin() {
		f.PersonID = by.Person.ID
	}
	return s.store.AuditTrail(ctx, f, page)
}
