// Package webhook holds the rules for webhooks: a person's intake URLs, each of which turns one
// sender's deliveries into todos on one queue.
package webhook

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/paging"
	"switchboard/internal/people"
	"switchboard/internal/queue"
	"switchboard/internal/secret"
	"switchboard/internal/text"
)

// The limits of a person's webhooks, and of one's filter.
const (
	MaxPerQueue = 20
	maxEvents   = 100
	maxEvent    = 100
)

// Webhook is an intake URL. Like a todo, it belongs to the person and to no endpoint.
type Webhook struct {
	ID        string
	PersonID  string
	Queue     string
	Kind      Kind
	Events    []string // those that make a todo; none means all
	Sealed    string   // its secrets
	SecretBy  string
	CreatedAt time.Time

	// Delivery says what came of the last delivery, and Refusal why the last refused one was.
	Delivery, Refusal      string
	DeliveredAt, RefusedAt time.Time
}

// Name is how todos and the audit trail refer to the webhook.
func (w Webhook) Name() string { return string(w.Kind) + " webhook " + w.ID }

// Inherited reports whether someone other than its owner has seen the secret.
func (w Webhook) Inherited(owner people.Person) bool {
	email, _, _ := strings.Cut(w.SecretBy, " ")
	return email != owner.Email
}

// wants reports whether the filter lets the event through. An entry covers all that is below it,
// so issues covers issues.opened. No entry can have a space, so an event's counts as a dot.
func (w Webhook) wants(event string) bool {
	event = strings.ReplaceAll(text.Fold(event), " ", ".") + "."
	return len(w.Events) == 0 || slices.ContainsFunc(w.Events, func(e string) bool { return strings.HasPrefix(event, e+".") })
}

// ErrNoWebhook answers for one that is missing and for someone else's alike.
var ErrNoWebhook = fault.New(fault.NotFound, "no such webhook")

// Store is what these rules need from the database. An act of a person finds only their own.
type Store interface {
	AddWebhook(ctx context.Context, by people.Actor, w Webhook) (Webhook, error)
	FilterWebhook(ctx context.Context, by people.Actor, id string, events []string) (Webhook, error)
	RotateWebhook(ctx context.Context, by people.Actor, id string, reseal func(Webhook) (string, error)) (Webhook, error)
	DeleteWebhook(ctx context.Context, by people.Actor, id string) (Webhook, error)
	Webhooks(ctx context.Context, personID, queue string, page paging.Request) (paging.Page[Webhook], error)

	Webhook(ctx context.Context, id string) (Webhook, error)
	// Deliver fails with ErrRotated unless the webhook's secrets are still those that were checked.
	Deliver(ctx context.Context, w Webhook, d Delivery) (Receipt, error)
	NoteWebhookRefusal(ctx context.Context, id, refusal string) error
}

// Service applies the rules.
type Service struct {
	store  Store
	queues *queue.Service
	sealer secret.Sealer
}

// NewService returns the rules on a store.
func NewService(store Store, queues *queue.Service, key secret.MasterKey) *Service {
	return &Service{store: store, queues: queues, sealer: key.Sealer("webhook secrets")}
}

// Request asks for a webhook. Without a secret, one is made.
type Request struct {
	Queue, Kind, Secret string
	Events              []string
}

// Add makes a webhook, and returns the secret if it made one.
func (s *Service) Add(ctx context.Context, by people.Actor, r Request) (w Webhook, made string, err error) {
	w = Webhook{ID: secret.NewID(), PersonID: by.Person.ID, Kind: Kind(text.Fold(r.Kind)), SecretBy: by.String()}
	if w.Queue, err = text.Name("queue", r.Queue); err != nil {
		return w, "", err
	}
	if !slices.Contains(Kinds, w.Kind) {
		return w, "", fault.Field("kind", "must be one of %s", text.Join(Kinds, ", "))
	}
	if w.Events, err = w.Kind.parseEvents(r.Events); err != nil {
		return w, "", err
	}
	var kept secrets
	if kept.Current, made, err = w.Kind.newSecret(r.Secret); err != nil {
		return w, "", err
	}
	w.Sealed = secret.SealJSON(s.sealer, kept, w.ID)
	w, err = s.store.AddWebhook(ctx, by, w)
	return w, made, err
}

// The forms of an event's name. GitHub has fewer than other senders.
var (
	eventName  = regexp.MustCompile(`^[\pL\pN_:/-]+(\.[\pL\pN_:/-]+)*$`)
	gitHubName = regexp.MustCompile(`^[a-z_0-9]+(\.[\pL\pN_:/.-]*[\pL\pN])?$`)
)

// parseEvents is strict, since a filter that can match nothing would drop every delivery.
func (k Kind) parseEvents(typed []string) ([]string, error) {
	events, err := text.Words("events", maxEvents, []string{text.Fold(strings.Join(typed, ","))})
	if slices.ContainsFunc(events, func(e string) bool { return e == "all" || e == "any" || e == "*" }) {
		return nil, nil
	}
	for i, event := range events {
		if events[i] = strings.TrimSuffix(event, ".*"); len(event) > maxEvent || !eventName.MatchString(events[i]) || (k == GitHub && !gitHubName.MatchString(events[i])) {
			return nil, fault.Field("events", "%q is not an event's name, such as push or issues.opened; give none to take all", text.Clip(event, 40))
		}
	}
	return events, err
}

// List returns a person's webhooks on one queue, or on all if none is named.
func (s *Service) List(ctx context.Context, by people.Actor, queue string, page paging.Request) (paging.Page[Webhook], error) {
	return s.store.Webhooks(ctx, by.Person.ID, text.Fold(queue), page)
}

// Get returns one of the person's webhooks.
func (s *Service) Get(ctx context.Context, by people.Actor, id string) (Webhook, error) {
	w, err := s.Find(ctx, id)
	if err == nil && w.PersonID != by.Person.ID {
		return Webhook{}, ErrNoWebhook
	}
	return w, err
}

// Filter replaces the events that make a todo.
func (s *Service) Filter(ctx context.Context, by people.Actor, id string, typed []string) (Webhook, error) {
	w, err := s.Get(ctx, by, id)
	if err != nil {
		return w, err
	}
	events, err := w.Kind.parseEvents(typed)
	if err != nil {
		return Webhook{}, err
	}
	return s.store.FilterWebhook(ctx, by, w.ID, events)
}

// Delete removes a webhook, and none of its todos.
func (s *Service) Delete(ctx context.Context, by people.Actor, id string) (Webhook, error) {
	return s.store.DeleteWebhook(ctx, by, parseID(id))
}

// Find returns the webhook that a sender names.
func (s *Service) Find(ctx context.Context, id string) (Webhook, error) {
	return s.store.Webhook(ctx, parseID(id))
}

// NoteRefusal tells the owner why a delivery was refused.
func (s *Service) NoteRefusal(ctx context.Context, w Webhook, refusal string) error {
	return s.store.NoteWebhookRefusal(ctx, w.ID, refusal)
}

// parseID returns an id that matches no row for what is not one.
func parseID(typed string) string {
	if id := text.Fold(typed); secret.IsID(id) {
		return id
	}
	return ""
}

// todo is what a delivery adds to the queue. The store says whose queue that is by then.
func (w Webhook) todo(title string, payload queue.Content) queue.Todo {
	return queue.Todo{ID: secret.NewID(), Title: title, State: queue.Pending, PushedBy: w.Name(), Payload: payload}
}
