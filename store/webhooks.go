package store

import (
	"cmp"
	"context"

	"switchboard/internal/audit"
	"switchboard/internal/fault"
	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/internal/queue"
	"switchboard/internal/webhook"
)

const selectWebhook = `SELECT id, person_id, queue, kind, events, sealed, secret_by, created_at, delivery, delivered_at, refusal, refused_at FROM webhooks `

func webhookColumns(w *webhook.Webhook) []any {
	return []any{
		&w.ID, &w.PersonID, &w.Queue, &w.Kind, asList(&w.Events), &w.Sealed, &w.SecretBy, asTime(&w.CreatedAt),
		asOptional(&w.Delivery), asTime(&w.DeliveredAt), asOptional(&w.Refusal), asTime(&w.RefusedAt),
	}
}

func (t *tx) webhook(id string) (webhook.Webhook, error) {
	return one(t, webhook.ErrNoWebhook, webhookColumns, selectWebhook+`WHERE id = $1`, id)
}

// Webhook implements webhook.Store.
func (s *Store) Webhook(ctx context.Context, id string) (webhook.Webhook, error) {
	return s.read(ctx).webhook(id)
}

// Webhooks implements webhook.Store.
func (s *Store) Webhooks(ctx context.Context, personID, queue string, page paging.Request) (paging.Page[webhook.Webhook], error) {
	var w where
	w.add(`person_id = ?`, personID)
	w.addIfSet(`queue = ?`, queue)
	return list(s.read(ctx), webhookColumns, selectWebhook, w, "id", page, func(w webhook.Webhook) string { return w.ID })
}

func (t *tx) auditWebhook(by people.Actor, kind audit.Kind, w webhook.Webhook) error {
	detail := w.Name() + " on " + w.Queue + ", for " + cmp.Or(spaced(w.Events), "every event")
	t.audit(audit.Entry{Kind: kind, PersonID: w.PersonID, Actor: by.String(), Detail: detail})
	return t.requireActor(by)
}

// AddWebhook implements webhook.Store.
func (s *Store) AddWebhook(ctx context.Context, by people.Actor, w webhook.Webhook) (webhook.Webhook, error) {
	return write(ctx, s.do, func(t *tx) (webhook.Webhook, error) {
		if n, _ := scalar[int](t, `SELECT COUNT(*) FROM webhooks WHERE person_id = $1 AND queue = $2`, w.PersonID, w.Queue); n >= webhook.MaxPerQueue {
			return w, fault.New(fault.Conflict, "a queue can have %d webhooks; delete one, or let several senders share one", webhook.MaxPerQueue)
		}
		w.CreatedAt = t.now
		t.makeQueue(w.PersonID, w.Queue)
		t.exec(`INSERT INTO webhooks (id, person_id, queue, kind, events, sealed, secret_by, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
			w.ID, w.PersonID, w.Queue, string(w.Kind), spaced(w.Events), w.Sealed, w.SecretBy, ms(t.now))
		return w, t.auditWebhook(by, audit.WebhookAdded, w)
	})
}

// changeWebhook runs an act on one of the actor's own webhooks. Being an admin adds nothing.
func (s *Store) changeWebhook(ctx context.Context, by people.Actor, id string, kind audit.Kind, act func(*tx, *webhook.Webhook) error) (webhook.Webhook, error) {
	return write(ctx, s.do, func(t *tx) (webhook.Webhook, error) {
		w, err := t.webhook(id)
		if err != nil || w.PersonID != by.Person.ID {
			return w, webhook.ErrNoWebhook
		}
		if err := act(t, &w); err != nil {
			return w, err
		}
		return w, t.auditWebhook(by, kind, w)
	})
}

// FilterWebhook implements webhook.Store.
func (s *Store) FilterWebhook(ctx context.Context, by people.Actor, id string, events []string) (webhook.Webhook, error) {
	return s.changeWebhook(ctx, by, id, audit.WebhookChanged, func(t *tx, w *webhook.Webhook) error {
		w.Events = events
		t.exec(`UPDATE webhooks SET events = $2 WHERE id = $1`, id, spaced(events))
		return nil
	})
}

// RotateWebhook implements webhook.Store.
func (s *Store) RotateWebhook(ctx context.Context, by people.Actor, id string, reseal func(webhook.Webhook) (string, error)) (webhook.Webhook, error) {
	return s.changeWebhook(ctx, by, id, audit.WebhookRotated, func(t *tx, w *webhook.Webhook) (err error) {
		w.SecretBy = by.String()
		w.Sealed, err = reseal(*w)
		t.exec(`UPDATE webhooks SET sealed = $2, secret_by = $3 WHERE id = $1`, id, w.Sealed, w.SecretBy)
		return err
	})
}

// DeleteWebhook implements webhook.Store.
func (s *Store) DeleteWebhook(ctx context.Context, by people.Actor, id string) (webhook.Webhook, error) {
	return s.changeWebhook(ctx, by, id, audit.WebhookDeleted, func(t *tx, _ *webhook.Webhook) error {
		t.exec(`DELETE FROM webhooks WHERE id = $1`, id)
		return nil
	})
}

// Deliver implements webhook.Store.
func (s *Store) Deliver(ctx context.Context, checked webhook.Webhook, d webhook.Delivery) (webhook.Receipt, error) {
	return write(ctx, s.intake, func(t *tx) (receipt webhook.Receipt, _ error) {
		w, err := t.webhook(checked.ID)
		if err != nil || w.Sealed != checked.Sealed {
			return receipt, cmp.Or(err, webhook.ErrRotated)
		}
		if d.Hash != nil && t.exec(`INSERT INTO deliveries (webhook_id, hash, todo_id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, w.ID, d.Hash, d.Todo.ID) == 0 {
			first, _ := scalar[string](t, `SELECT todo_id FROM deliveries WHERE webhook_id = $1 AND hash = $2`, w.ID, d.Hash)
			d.Outcome, d.Todo = webhook.Duplicate, queue.Todo{ID: first}
		}
		if d.Outcome == webhook.Added {
			d.Todo.PersonID, d.Todo.Queue = w.PersonID, w.Queue
			d.Todo, err = t.push(d.Todo)
		}
		t.exec(`UPDATE webhooks SET delivery = $2, delivered_at = $3 WHERE id = $1`, w.ID, d.Summary(), ms(t.now))
		return webhook.Receipt{Outcome: d.Outcome, Todo: d.Todo}, err
	})
}

// NoteWebhookRefusal implements webhook.Store.
func (s *Store) NoteWebhookRefusal(ctx context.Context, id, refusal string) error {
	return s.routine(ctx, func(t *tx) error {
		t.exec(`UPDATE webhooks SET refusal = $2, refused_at = $3 WHERE id = $1`, id, refusal, ms(t.now))
		return nil
	})
}
