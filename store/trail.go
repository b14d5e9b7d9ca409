package store

import (
	"context"

	"switchboard/internal/audit"
	"switchboard/internal/paging"
)

const (
	// maxNamesakes is the most endpoints of one name whose entries are looked up one by one.
	maxNamesakes = 200
	// maxRare is the most entries of a kind that are read, rather than those of another filter.
	maxRare = 5000
)

// AuditTrail implements audit.Store. Only one filter can use its index, and neither database knows which leaves least.
func (s *Store) AuditTrail(ctx context.Context, f audit.Filter, page paging.Request) (paging.Page[audit.Entry], error) {
	t, family := s.read(ctx), literally(f.Kind)+".%"
	var slugs, kinds []string
	if f.Endpoint != "" { // even what looks like a slug may be a name, such as backup-20260102
		slugs = all(t, value[string], `SELECT slug FROM slugs WHERE name = $1 LIMIT $2`, f.Endpoint, maxNamesakes+1)
	}
	if f.Kind != "" {
		kinds = all(t, value[string], kindsInUse+`WHERE kind || '.' LIKE $1 ESCAPE '\'`, family)
	}
	byEndpoint := f.Endpoint != "" && len(slugs) <= maxNamesakes
	byKind := f.Kind != "" && (!byEndpoint && f.PersonID+f.Owner+f.ClientID == "" || t.areRare(kinds))

	equals := ` = `
	if byKind {
		equals = ` || '' = ` // which no index serves
	}
	var w where
	w.addIfSet(`a.person_id`+equals+`?`, f.PersonID)
	w.addIfSet(`a.person_id`+equals+`(SELECT id FROM people WHERE email = ?)`, f.Owner)
	w.addIfSet(`a.client_id`+equals+`?`, f.ClientID)
	if f.Kind != "" && !byKind {
		w.add(`a.kind || '.' LIKE ? ESCAPE '\'`, family)
	}
	if f.Endpoint != "" && (byKind || !byEndpoint) { // the LIKE spares most rows the lookup
		w.add(`(a.endpoint || '' = ? OR a.endpoint LIKE ? ESCAPE '\' AND (SELECT name FROM slugs WHERE slug = a.endpoint) = ?)`,
			f.Endpoint, literally(f.Endpoint)+"-________", f.Endpoint)
	}
	parts := []where{w}
	if byKind {
		parts = w.each(`a.kind = ?`, kinds)
	} else if byEndpoint {
		parts = w.each(`a.endpoint = ?`, append(slugs, f.Endpoint))
	}
	return merged(t, auditColumns, `SELECT `+auditFields+fromAudit, parts, "a.id", page, func(e audit.Entry) string { return e.ID })
}

// kindsInUse steps through the index from one kind to the next, and so reads one entry of each.
const kindsInUse = `WITH RECURSIVE kinds (kind) AS (SELECT MIN(kind) FROM audit
	UNION ALL SELECT (SELECT MIN(kind) FROM audit WHERE kind > kinds.kind) FROM kinds WHERE kind IS NOT NULL) SELECT kind FROM kinds `

func (t *tx) areRare(kinds []string) bool {
	left := maxRare
	for _, kind := range kinds {
		n, _ := scalar[int](t, `SELECT COUNT(*) FROM (SELECT 1 FROM audit WHERE kind = $1 ORDER BY id LIMIT $2) AS counted`, kind, left+1)
		if left -= n; left < 0 {
			return false
		}
	}
	return true
}
