// Package hook serves /hooks/{id}, where senders post their deliveries.
package hook

import (
	"context"
	"log/slog"
	"net/http"

	"switchboard/internal/fault"
	"switchboard/internal/gate"
	"switchboard/internal/webhook"
)

// Config is what a Door is made of.
type Config struct {
	Webhooks  *webhook.Service
	Anonymous *gate.Anonymous
	Calls     *gate.Limiter // by webhook
	// Spool is the webhooks' own: a signature can be checked only at a body's end, so anyone who knows the URL can send one.
	Spool *gate.Spool
}

// Door takes deliveries.
type Door struct {
	Config
	notes *gate.Limiter // keeps a flood of refusals from becoming a flood of writes
}

// New returns the door.
func New(cfg Config) *Door {
	return &Door{Config: cfg, notes: gate.NewLimiter(1, "notes")}
}

type receipt struct {
	Outcome webhook.Outcome `json:"outcome"`
	TodoID  string          `json:"todo_id,omitempty"`
}

func (d *Door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		gate.Refuse(w, http.StatusMethodNotAllowed, "method_not_allowed", "this is a webhook: POST to it")
		return
	}
	hook, err := d.Webhooks.Find(r.Context(), r.PathValue("id"))
	var got webhook.Receipt
	if err == nil {
		got, err = d.deliver(r, hook)
	}
	if err != nil {
		d.refuse(w, r, hook, err)
		return
	}
	gate.JSON(w, http.StatusAccepted, receipt{got.Outcome, got.Todo.ID})
}

func (d *Door) deliver(r *http.Request, hook webhook.Webhook) (webhook.Receipt, error) {
	// Each address has its own allowance, so that a stranger cannot use up the sender's.
	if err := d.Calls.Take(hook.ID + d.Anonymous.Address(r)); err != nil {
		return webhook.Receipt{}, err
	}
	body := d.Spool.Of(r, hook.ID)
	defer body.Release()
	return d.Webhooks.Deliver(r.Context(), hook, r, body.Bytes)
}

func (d *Door) refuse(w http.ResponseWriter, r *http.Request, hook webhook.Webhook, err error) {
	f := fault.Public(r.Context(), err)
	if hook.ID != "" && f.Code != fault.Internal && d.notes.Take(hook.ID+f.Message) == nil {
		if err := d.Webhooks.NoteRefusal(context.WithoutCancel(r.Context()), hook, f.Error()); err != nil {
			slog.ErrorContext(r.Context(), "could not note a webhook's refusal", "error", err)
		}
	}
	if f.Code == fault.Unproven || f.Code == fault.NotFound {
		if err := d.Anonymous.Admit(r); err != nil {
			f = fault.Public(r.Context(), err)
		}
	}
	if f.SetRetryAfter(w.Header()); f.Code == fault.Unproven {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	gate.Refuse(w, f.Code.Status(), string(f.Code), f.Error())
}
