package main

import (
	"context"
	"net/url"
	"strconv"
	"time"

	"switchboard/internal/operator"
	"switchboard/web/api"
)

type auditCommand struct {
	Endpoint string `help:"Only this endpoint's, by slug or URL. A name, or a template's, covers all that have had it."`
	Kind     string `help:"Only this kind, such as endpoint.revoked, or all of a family, such as grant."`
	Person   string `help:"Only the trail of the person with this email."`
	Client   string `help:"Only this client id."`
	Export   bool   `env:"-" help:"Print every entry that matches, as JSON Lines."`
	Limit    uint   `default:"50" help:"The most to list. 0 lists all."`
	remote
}

func (*auditCommand) Help() string {
	return examples("switchboard audit --kind grant", "switchboard audit --endpoint pr-123-4k7d2m9a --export > audit.jsonl")
}

func (c *auditCommand) Run(ctx context.Context) error {
	return c.call(ctx, func(client *operator.Client) error {
		slug, err := client.Slug(c.Endpoint)
		if err != nil {
			return err
		}
		query := url.Values{"endpoint": {slug}, "kind": {c.Kind}, "person": {c.Person}, "client": {c.Client}}
		entries := operator.List[api.AuditEntry](ctx, client, "/audit", query)
		if c.Export {
			return showLines(entries)
		}
		return showList(c.output, entries, c.Limit,
			"TIME KIND PERSON ACTOR ENDPOINT DETAIL", func(e api.AuditEntry) []string {
				if e.Count > 1 {
					e.Detail += " (" + strconv.Itoa(e.Count) + " times)"
				}
				return []string{e.At.Format(time.RFC3339), string(e.Kind), e.Owner, e.Actor, e.Endpoint, e.Detail}
			})
	})
}
