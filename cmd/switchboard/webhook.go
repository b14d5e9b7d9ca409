package main

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/operator"
	"switchboard/internal/text"
	"switchboard/internal/webhook"
	"switchboard/web/api"
)

type webhookCommands struct {
	Create createWebhookCommand `cmd:"" help:"Make a webhook, and print its URL and secret."`
	List   listWebhooksCommand  `cmd:"" help:"List webhooks, with the last delivery and refusal of each."`
	Filter filterWebhookCommand `cmd:"" help:"Replace the events that make a todo."`
	Rotate rotateWebhookCommand `cmd:"" help:"Replace a webhook's secret."`
	Delete deleteWebhookCommand `cmd:"" help:"Delete a webhook. Its todos stay."`
}

type ownSecret struct {
	SecretStdin bool `env:"-" help:"Read the sender's own secret from standard input, and make none."`
}

func (o ownSecret) read(ctx context.Context) (string, error) {
	if !o.SecretStdin {
		return "", nil
	}
	line, err := stdinLine(ctx)
	if err == nil && strings.TrimSpace(line) == "" {
		err = fault.Field("--secret-stdin", "the first line is empty")
	}
	return line, err
}

func eventsOf(w api.Webhook) string { return cmp.Or(strings.Join(w.Events, ","), "all") }

func kindOf(w api.Webhook) string {
	if w.Kind == webhook.Token {
		return "token (weaker)"
	}
	return string(w.Kind)
}

func last(at *time.Time, what string) string { return strings.TrimSuffix(ago(at)+": "+what, ": ") }

func (o output) webhook(w api.Webhook, err error) error {
	if err != nil {
		return err
	}
	rows := [][]string{{"id", w.ID}, {"url", w.URL}, {"kind", kindOf(w)}, {"queue", w.Queue}, {"events", eventsOf(w)}}
	if w.Secret != "" {
		rows = append(rows, []string{"secret", w.Secret})
		defer say("the secret is shown only this once")
	}
	return show(o, w, rows...)
}

type createWebhookCommand struct {
	Queue string   `arg:"" help:"Where its todos go. It is made on first use."`
	Kind  string   `env:"-" required:"" help:"github (Gitea and Forgejo too), standard (Standard Webhooks), or token, which is weaker."`
	Event []string `env:"-" help:"Only these events make a todo. Default: all."`
	ownSecret
	remote
}

func (*createWebhookCommand) Help() string {
	return examples("switchboard webhook create ci --kind github --event issues.opened,pull_request")
}

func (c *createWebhookCommand) Run(ctx context.Context) error {
	secret, err := c.read(ctx)
	if err != nil {
		return err
	}
	return c.call(ctx, func(client *operator.Client) error {
		return c.webhook(operator.Send[api.Webhook](ctx, client, http.MethodPost, "/webhooks", api.NewWebhook{Queue: c.Queue, Kind: c.Kind, Events: c.Event, Secret: secret}))
	})
}

type listWebhooksCommand struct {
	Queue string `arg:"" optional:"" help:"Only this queue's."`
	remote
}

func (*listWebhooksCommand) Help() string { return examples("switchboard webhook list ci") }

func (c *listWebhooksCommand) Run(ctx context.Context) error {
	return c.call(ctx, func(client *operator.Client) error {
		return showList(c.output, operator.List[api.Webhook](ctx, client, "/webhooks", url.Values{"queue": {c.Queue}}), 0,
			"URL KIND QUEUE EVENTS LAST-DELIVERY LAST-REFUSAL", func(w api.Webhook) []string {
				return []string{w.URL, kindOf(w), w.Queue, eventsOf(w), last(w.DeliveredAt, w.Delivery), last(w.RefusedAt, w.Refusal)}
			})
	})
}

type oneWebhook struct {
	Webhook string `arg:"" help:"Its id or URL."`
	remote
}

func (c oneWebhook) on(ctx context.Context, act func(client *operator.Client, path string) error) error {
	bare, _, _ := strings.Cut(strings.TrimSpace(c.Webhook), "?")
	return c.callOn(ctx, "/webhooks", "webhook's id", path.Base(bare), act)
}

type filterWebhookCommand struct {
	oneWebhook
	Events []string `arg:"" help:"The events that make a todo, or all."`
}

func (*filterWebhookCommand) Help() string {
	return examples(`switchboard webhook filter "$ID" push issues.opened`)
}

func (c *filterWebhookCommand) Run(ctx context.Context) error {
	if text.Blank(c.Events) { // as from a variable that is not set
		return fault.New(fault.Invalid, "name the events, or all")
	}
	return c.on(ctx, func(client *operator.Client, path string) error {
		return c.webhook(operator.Send[api.Webhook](ctx, client, http.MethodPut, path+"/events", api.WebhookEvents{Events: c.Events}))
	})
}

type rotateWebhookCommand struct {
	oneWebhook
	Overlap string `env:"-" placeholder:"DURATION" help:"How long the old secret still works. Default: not at all."`
	ownSecret
}

func (*rotateWebhookCommand) Help() string {
	return examples(`switchboard webhook rotate "$ID" --overlap 1h`)
}

func (c *rotateWebhookCommand) Run(ctx context.Context) error {
	secret, err := c.read(ctx)
	if err != nil {
		return err
	}
	return c.on(ctx, func(client *operator.Client, path string) error {
		return c.webhook(operator.Send[api.Webhook](ctx, client, http.MethodPost, path+"/rotate-secret", api.Rotation{Secret: secret, Overlap: c.Overlap}))
	})
}

type deleteWebhookCommand struct{ oneWebhook }

func (*deleteWebhookCommand) Help() string { return examples(`switchboard webhook delete "$ID"`) }

func (c *deleteWebhookCommand) Run(ctx context.Context) error {
	return c.on(ctx, deleting(ctx, "", "deleted; its todos stay"))
}
