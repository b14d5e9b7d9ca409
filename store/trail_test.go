package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"switchboard/internal/audit"
	"switchboard/internal/paging"
)

func TestTrailIsTheSameWhicheverIndexServesIt(t *testing.T) {
	f, dice := newFixture(t), rand.New(rand.NewPCG(3, 3))
	pick := func(from ...string) string { return from[dice.IntN(len(from))] }
	names := map[string]string{"many-of-those": "", "few": ""} // by slug; these two are templates
	var written []audit.Entry
	check(t, f.do(t.Context(), func(tx *tx) error {
		tx.exec(`DELETE FROM audit`)
		endpoints := []string{"", "many-of-those", "few"}
		for i := range maxNamesakes + 11 {
			name := []string{"few", "few-20260102", "many"}[min(i/5, 2)]
			slug := fmt.Sprintf("%s-%08d", name, i)
			tx.exec(`INSERT INTO slugs (slug, name, person_id) VALUES ($1, $2, $3)`, slug, name, f.by.Person.ID)
			endpoints, names[slug] = append(endpoints, slug), name
		}
		for i := range maxRare + 500 {
			e := audit.Entry{Kind: "token.common", PersonID: pick(f.by.Person.ID, "other"), ClientID: pick("", "c"), Endpoint: pick(endpoints[:30]...), Detail: fmt.Sprint(i)}
			if i%15 == 0 {
				e.Kind = audit.Kind(pick("token.rare", "grant.one", "grant.two"))
			}
			tx.audit(e)
			written = append(written, e)
		}
		return nil
	}))
	slices.Reverse(written)
	for range 150 {
		by := audit.Filter{
			PersonID: pick("", "other"), Owner: pick("", "", f.by.Person.Email), ClientID: pick("", "c"),
			Endpoint: pick("", "few", "few-20260102", "many", "many-00000011", "none"), Kind: pick("", "token", "token.rare", "grant", "none"),
		}
		var got, want []string
		for _, e := range written {
			if (by.PersonID == "" || e.PersonID == by.PersonID) && (by.Owner == "" || e.PersonID == f.by.Person.ID) && (by.ClientID == "" || e.ClientID == by.ClientID) &&
				(by.Endpoint == "" || e.Endpoint == by.Endpoint || names[e.Endpoint] == by.Endpoint) && (by.Kind == "" || strings.HasPrefix(string(e.Kind)+".", by.Kind+".")) {
				want = append(want, e.Detail)
			}
		}
		page, err := f.AuditTrail(t.Context(), by, paging.First)
		check(t, err)
		for _, e := range page.Items {
			got = append(got, e.Detail)
		}
		if want = want[:min(len(want), paging.First.Limit)]; !slices.Equal(got, want) {
			t.Fatalf("%+v: got %v, want %v", by, got, want)
		}
	}
}
