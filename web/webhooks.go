package web

import (
	"net/url"

	"github.com/a-h/templ"

	"switchboard/internal/text"
	"switchboard/internal/webhook"
	"switchboard/web/view"
)

// WebhookList lists the person's webhooks, with the form to make one.
func (c *Console) WebhookList(v *Visit) error {
	page, err := c.webhooksPage(v)
	if err != nil {
		return err
	}
	return v.show(page(view.Form{Values: url.Values{"queue": {v.query("queue")}, "kind": {string(webhook.GitHub)}}}))
}

func (c *Console) webhooksPage(v *Visit) (formPage, error) {
	page, err := v.page()
	if err != nil {
		return nil, err
	}
	hooks, err := c.Webhooks.List(v.ctx(), v.by(), "", page)
	return func(f view.Form) templ.Component { return view.WebhooksPage(hooks, f) }, err
}

// AddWebhook makes a webhook, and shows its secret once.
func (c *Console) AddWebhook(v *Visit) error {
	w, secret, err := c.Webhooks.Add(v.ctx(), v.by(), webhook.Request{Queue: v.field("queue"), Kind: v.field("kind"), Events: v.r.PostForm["events"]})
	if err != nil {
		return v.rejectOn(err, c.webhooksPage)
	}
	return v.done(view.Webhook(w.ID), view.Flash{Notice: "made · give the sender its URL and its secret", Secret: secret})
}

// Webhook shows one webhook, and how to set its sender up.
func (c *Console) Webhook(v *Visit) error { return v.showWithForm(c.webhookPage) }

func (c *Console) webhookPage(v *Visit) (formPage, error) {
	w, err := c.Webhooks.Get(v.ctx(), v.by(), v.r.PathValue("id"))
	return func(f view.Form) templ.Component {
		if !f.Values.Has("events") {
			f.Values = url.Values{"events": {text.Join(w.Events, ", ")}, "overlap": f.Values["overlap"]}
		}
		return view.WebhookPage(w, f)
	}, err
}

// FilterWebhook replaces the events that make a todo.
func (c *Console) FilterWebhook(v *Visit) error {
	w, err := c.Webhooks.Filter(v.ctx(), v.by(), v.r.PathValue("id"), v.r.PostForm["events"])
	if err != nil {
		return v.rejectBelow(err, c.webhookPage)
	}
	return v.done(view.Webhook(w.ID), view.Flash{Notice: "saved"})
}

// RotateWebhook replaces a webhook's secret.
func (c *Console) RotateWebhook(v *Visit) error {
	w, secret, err := c.Webhooks.Rotate(v.ctx(), v.by(), v.r.PathValue("id"), v.field("secret"), v.field("overlap"))
	if err != nil {
		return v.rejectBelow(err, c.webhookPage)
	}
	return v.done(view.Webhook(w.ID), view.Flash{Notice: "secret replaced", Secret: secret})
}

// DeleteWebhook deletes a webhook.
func (c *Console) DeleteWebhook(v *Visit) error {
	if _, err := c.Webhooks.Delete(v.ctx(), v.by(), v.r.PathValue("id")); err != nil {
		return err
	}
	return v.done(view.Webhooks, view.Flash{Notice: "deleted · its todos stay"})
}
