package webhook

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"switchboard/internal/fault"
	"switchboard/internal/people"
	"switchboard/internal/secret"
	"switchboard/internal/text"
)

// The limits of a secret that a sender chose, in characters, and of the old ones that still work.
const (
	minSecret  = 16
	maxSecret  = 500
	maxOld     = 3
	maxOverlap = 7 * text.Day
)

// secrets is what a webhook keeps sealed. Of a token, which is only ever compared, that is its hash.
type secrets struct {
	Current string
	Old     []oldSecret `json:",omitempty"`
}

type oldSecret struct {
	Secret string
	Until  time.Time
}

// overlapping returns all that work now, none for longer than until. The sender may still have any.
func (s secrets) overlapping(until time.Time) (old []oldSecret) {
	for _, o := range append(s.Old, oldSecret{s.Current, until}) {
		if o.Until.After(until) {
			o.Until = until
		}
		if time.Now().Before(o.Until) {
			old = append(old, o)
		}
	}
	return old
}

func hashToken(token string) string { return hex.EncodeToString(secret.Hash(token)) }

// newSecret returns what to keep of the given secret or, with none given, of one that it made.
func (k Kind) newSecret(given string) (kept, made string, err error) {
	if kept, err = text.Line("secret", given, maxSecret); err != nil {
		return "", "", err
	}
	if kept == "" {
		made = string(secret.Webhook) + secret.Random(40)
		if k == Standard { // in the form that senders' libraries take
			made = "whsec_" + base64.StdEncoding.EncodeToString(secret.Hash(made))
		}
		kept = made
	}
	if len(kept) < minSecret {
		return "", "", fault.Field("secret", "has fewer than %d characters, and could be guessed; leave it out to get a good one", minSecret)
	}
	if _, err := standardwebhooks.NewWebhook(kept); k == Standard && err != nil {
		return "", "", fault.Field("secret", "a Standard Webhooks secret is whsec_ and then base64")
	}
	if k == Token && !text.FitsHeader(kept) {
		return "", "", fault.Field("secret", "a token goes in a header, so it must be ASCII with no space")
	} else if k == Token {
		kept = hashToken(kept)
	}
	return kept, made, nil
}

// Rotate replaces a webhook's secret with the given one, or with one that it makes and returns.
// The old one stops working at once, unless there is an overlap in which to update the sender.
func (s *Service) Rotate(ctx context.Context, by people.Actor, id, given, overlap string) (w Webhook, made string, err error) {
	var length time.Duration
	if strings.TrimSpace(overlap) != "" {
		if length, err = text.ParseDuration("overlap", overlap); err != nil || length > maxOverlap {
			return w, "", fault.Field("overlap", "must be a duration of at most %s, such as 1h", text.FormatDuration(maxOverlap))
		}
	}
	w, err = s.store.RotateWebhook(ctx, by, parseID(id), func(w Webhook) (_ string, err error) {
		var next secrets
		if next.Current, made, err = w.Kind.newSecret(given); err == nil && length > 0 {
			var before secrets
			before, err = secret.OpenJSON[secrets](s.sealer, w.Sealed, w.ID)
			if next.Old = before.overlapping(time.Now().Add(length)); len(next.Old) > maxOld {
				return "", fault.Field("overlap", "%d old secrets still work; rotate once without an overlap", maxOld)
			}
		}
		return secret.SealJSON(s.sealer, next, w.ID), err
	})
	return w, made, err
}

// accepted returns the secrets with which a sender may sign now.
func (s *Service) accepted(w Webhook) ([]string, error) {
	kept, err := secret.OpenJSON[secrets](s.sealer, w.Sealed, w.ID)
	accepted := []string{kept.Current}
	for _, o := range kept.Old {
		if time.Now().Before(o.Until) {
			accepted = append(accepted, o.Secret)
		}
	}
	return accepted, err
}
