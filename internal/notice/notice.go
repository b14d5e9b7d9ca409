// Package notice posts a message to the operator's URL when something needs a person. A notice is
// an audit entry, queued in that entry's transaction, so it holds no secret, no request waits for
// it, and a restart loses none.
package notice

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"switchboard/internal/audit"
	"switchboard/internal/egress"
	"switchboard/internal/secret"
	"switchboard/internal/site"
	"switchboard/internal/text"
)

const (
	tick        = time.Second
	batch       = 100
	postTimeout = 10 * time.Second
)

// retries are the waits after each failed attempt. After the last, a notice is dropped.
var retries = []time.Duration{time.Second, 10 * time.Second, time.Minute, 10 * time.Minute, time.Hour, 6 * time.Hour, 18 * time.Hour}

// Pending is an entry that has not been delivered.
type Pending struct {
	audit.Entry
	Attempts int
}

// Store is what a Sender needs from the database.
type Store interface {
	// WarnOfExpiries makes an entry for each endpoint that is about to expire, once.
	WarnOfExpiries(ctx context.Context, limit int) error
	// Alone runs work that no other server does at the same time.
	Alone(ctx context.Context, name string, work func() error) error
	DueNotices(ctx context.Context, limit int) ([]Pending, error)
	// SettleNotice deletes the notice, unless there is a time to try again.
	SettleNotice(ctx context.Context, id string, retryAt time.Time) error
}

// Secret is what receivers check a signature with, unless the operator chose one.
func Secret(key secret.MasterKey) string {
	return "whsec_" + base64.StdEncoding.EncodeToString(key.Derive("notice signature"))
}

// Sender posts notices.
type Sender struct {
	Store  Store
	Site   site.Site
	URL    string
	Signer *standardwebhooks.Webhook
	Egress *egress.Guard
}

// Run posts what is due until ctx is done.
func (s *Sender) Run(ctx context.Context) {
	for ctx.Err() == nil {
		if err := s.sendDue(ctx); err != nil && ctx.Err() == nil {
			slog.ErrorContext(ctx, "could not work on notices", "error", err)
		}
		select {
		case <-time.After(tick):
		case <-ctx.Done():
		}
	}
}

func (s *Sender) sendDue(ctx context.Context) error {
	if err := s.Store.WarnOfExpiries(ctx, batch); err != nil {
		return err
	}
	for range batch {
		due, err := s.Store.DueNotices(ctx, 1)
		var delivered bool
		if len(due) > 0 {
			err = s.Store.Alone(ctx, "notices", func() (err error) {
				delivered, err = s.sendFirst(ctx)
				return err
			})
		}
		if !delivered {
			return err // a receiver that is down or busy gets one attempt a tick
		}
	}
	return nil
}

// sendFirst looks again, since another server may have sent what this one saw.
func (s *Sender) sendFirst(ctx context.Context) (delivered bool, _ error) {
	due, err := s.Store.DueNotices(ctx, 1)
	if len(due) == 0 {
		return false, err
	}
	var retryAt time.Time
	n := due[0]
	failure := s.post(ctx, n.Entry)
	if failure != nil && ctx.Err() != nil {
		return false, ctx.Err()
	} else if failure != nil {
		if n.Attempts < len(retries) {
			retryAt = time.Now().Add(retries[n.Attempts])
		}
		// The URL of a chat webhook is its secret, and the error would quote it.
		slog.WarnContext(ctx, "the notify URL "+egress.Cause(failure), "notice", n.ID, "will_retry", !retryAt.IsZero())
	}
	err = s.Store.SettleNotice(context.WithoutCancel(ctx), n.ID, retryAt)
	return failure == nil && err == nil, err
}

type message struct {
	Text     string     `json:"text"`
	Type     audit.Kind `json:"type"`
	At       time.Time  `json:"timestamp"`
	Server   string     `json:"server"`
	Person   string     `json:"person"`
	Endpoint string     `json:"endpoint,omitempty"`
}

var headlines = map[audit.Kind]string{
	audit.EndpointExpiring: "An endpoint is about to expire",
	audit.CodeReplayed:     "A code was reused, so its client was cut off",
	audit.RefreshReused:    "A token was reused, so its client was cut off",
	audit.ToolWithheld:     "A tool is withheld",
	audit.AuthExpired:      "An upstream credential has died, and must be connected again",
	audit.AuthRefused:      "An upstream refuses a credential, which may have to be connected again",
	audit.TodoFailed:       "A todo has failed for good",
}

// slackEscaper keeps text from becoming a link or a mention.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (s *Sender) post(ctx context.Context, e audit.Entry) error {
	whose := cmp.Or(strings.TrimPrefix(e.Endpoint+" of "+e.Owner, " of "), "for an admin")
	line := slackEscaper.Replace(text.Visible(headlines[e.Kind] + " (" + whose + "): " + e.Detail))
	body, err := text.JSON(message{Text: line, Type: e.Kind, At: e.At.UTC(), Server: s.Site.String(), Person: e.Owner, Endpoint: e.Endpoint})
	now := time.Now()
	signature, signErr := s.Signer.Sign(e.ID, now, body)
	r, requestErr := http.NewRequestWithContext(ctx, http.MethodPost, s.URL, bytes.NewReader(body))
	if err := cmp.Or(err, signErr, requestErr); err != nil {
		return err
	}
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set(standardwebhooks.HeaderWebhookID, e.ID)
	r.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	r.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	resp, err := s.Egress.Allowing(s.URL).Client(postTimeout, 0).Do(r)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return &egress.StatusError{Status: resp.StatusCode}
	}
	return nil
}
