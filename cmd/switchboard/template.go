package main

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"switchboard/internal/operator"
	"switchboard/internal/text"
	"switchboard/web/api"
)

type templateCommands struct {
	List   listTemplatesCommand  `cmd:"" help:"List the templates that you may use."`
	Create createTemplateCommand `cmd:"" help:"Make a template, and print its URL."`
	Edit   editTemplateCommand   `cmd:"" help:"Change a template, for later endpoints."`
	Tools  templateToolsCommand  `cmd:"" help:"Compare a template's pinned tools with its upstreams."`
	Delete deleteTemplateCommand `cmd:"" help:"Delete a template, and revoke what it vended."`
}

func templateScope(t api.Template) string {
	parts := slices.Clone(t.Tools)
	if len(t.Queues) > 0 {
		parts = append(parts, strings.Join(t.Verbs, ",")+" on "+strings.Join(t.Queues, ","))
	}
	return strings.Join(parts, " ")
}

type listTemplatesCommand struct{ remote }

func (*listTemplatesCommand) Help() string { return examples("switchboard template list") }

func (c *listTemplatesCommand) Run(ctx context.Context) error {
	return c.call(ctx, func(client *operator.Client) error {
		return showList(c.output, operator.List[api.Template](ctx, client, "/templates", nil), 0, "URL LIFETIME PEOPLE SCOPE", func(t api.Template) []string {
			return []string{t.URL, *t.TTL, text.Clip(strings.Join(t.People, ","), 60), text.Clip(templateScope(t), 80)}
		})
	})
}

type oneTemplate struct {
	Name string `arg:"" help:"The last part of its URL."`
	remote
}

func (c oneTemplate) on(ctx context.Context, act func(client *operator.Client, path string) error) error {
	return c.callOn(ctx, "/templates", "template's name", text.Hyphenate(c.Name), act)
}

func (c oneTemplate) saved(t api.Template, err error) error {
	if err != nil {
		return err
	}
	return show(c.output, t, []string{"url", t.URL}, []string{"scope", templateScope(t)}, []string{"lifetime", *t.TTL}, []string{"people", strings.Join(t.People, ",")})
}

type createTemplateCommand struct {
	oneTemplate
	scopeFlags
	TTL    string   `name:"ttl" env:"-" required:"" help:"How long each of its endpoints lasts, such as 7d, or until-revoked."`
	People []string `env:"-" required:"" help:"Emails, or * for everyone."`
}

func (*createTemplateCommand) Help() string {
	return examples("switchboard template create docs --read-only files --ttl 7d --people '*'")
}

func (c *createTemplateCommand) Run(ctx context.Context) error {
	return c.call(ctx, func(client *operator.Client) error {
		return c.saved(operator.Send[api.Template](ctx, client, http.MethodPost, "/templates", api.NewTemplate{Name: c.Name, Terms: c.terms(&c.TTL), People: c.People}))
	})
}

type editTemplateCommand struct {
	oneTemplate
	scopeFlags
	TTL    *string  `name:"ttl" env:"-" help:"How long each later endpoint lasts."`
	Add    []string `env:"-" placeholder:"EMAIL" help:"People to add."`
	Remove []string `env:"-" placeholder:"EMAIL" help:"People to take off. Their endpoints are revoked."`
	Adopt  []string `env:"-" placeholder:"TOOL" help:"Pin these tools anew, as their upstream has them now."`
}

func (*editTemplateCommand) Help() string {
	return "What is left out stays as it is. Any flag of the scope replaces all of the scope.\n\n" +
		examples("switchboard template edit docs --add new@example.com --remove old@example.com", "switchboard template edit docs --adopt files_read_file")
}

func (c *editTemplateCommand) Run(ctx context.Context) error {
	return c.on(ctx, func(client *operator.Client, path string) error {
		t, err := operator.Call[api.Template](ctx, client, http.MethodGet, path)
		newScope, newPeople := !text.Blank(c.Queue, c.Verb, c.Tool, c.ReadOnly, c.Path), len(c.Add)+len(c.Remove) > 0
		if err == nil && newPeople {
			t, err = operator.Send[api.Template](ctx, client, http.MethodPost, path+"/people", api.PeopleChange{Add: c.Add, Remove: c.Remove})
		}
		if err != nil || (newPeople && !newScope && c.TTL == nil && len(c.Adopt) == 0) {
			return c.saved(t, err)
		} else if newPeople {
			say("its people are changed")
		}
		edit := api.TemplateEdit{Terms: t.Terms, People: t.People, Adopt: c.Adopt, Revision: t.Revision}
		if newScope {
			edit.Terms = c.terms(nil)
		}
		edit.TTL = cmp.Or(c.TTL, t.TTL)
		return c.saved(operator.Send[api.Template](ctx, client, http.MethodPut, path, edit))
	})
}

type templateToolsCommand struct{ oneTemplate }

func (*templateToolsCommand) Help() string {
	return examples("switchboard template tools docs --json | jq '.[].differences'")
}

func (c *templateToolsCommand) Run(ctx context.Context) error {
	return c.on(ctx, func(client *operator.Client, path string) error { return showTools(ctx, client, c.output, path) })
}

type deleteTemplateCommand struct{ oneTemplate }

func (*deleteTemplateCommand) Help() string { return examples("switchboard template delete docs") }

func (c *deleteTemplateCommand) Run(ctx context.Context) error {
	return c.on(ctx, deleting(ctx, "", "deleted, and all that it vended is revoked"))
}
