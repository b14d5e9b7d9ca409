package store

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"switchboard/internal/live"
	"switchboard/internal/replica"
)

// A message goes as notifications of one transaction, which arrive together and in order. Each
// starts with how many follow it, which also keeps PostgreSQL from folding two that are equal.
const (
	notify  = `SELECT pg_notify('switchboard', part) FROM unnest($1::text[]) AS part`
	maxPart = 5700 // in base64, within the limit of 8,000 bytes
)

func parts(message []byte) []string {
	chunks := slices.Collect(slices.Chunk(message, maxPart))
	texts := make([]string, len(chunks))
	for i, chunk := range chunks {
		texts[i] = fmt.Sprint(len(chunks)-1-i, " ", base64.StdEncoding.EncodeToString(chunk))
	}
	return texts
}

// notifyOfEnds tells every replica inside the transaction, so that no crash can come between the two.
func (t *tx) notifyOfEnds() {
	if len(t.news.Ended) > 0 {
		message, _ := json.Marshal(live.News{Ended: t.news.Ended}) // plain data always marshals
		t.exec(notify, parts(message))
	}
}

// Bus is how replicas reach each other. It is nil on SQLite, which has one server.
func (s *Store) Bus() replica.Bus {
	bus, _ := s.engine.(replica.Bus)
	return bus
}

// Send implements replica.Bus. Nothing is stored, so it need not wait for the disk.
func (e *postgres) Send(ctx context.Context, message []byte) error {
	_, err := e.reader().exec(ctx, notify+`, set_config('synchronous_commit', 'off', true)`, []any{parts(message)})
	return err
}

// Listen implements replica.Bus.
func (e *postgres) Listen(ctx context.Context, listening func(), hear func(message []byte)) error {
	conn, err := pgx.ConnectConfig(ctx, e.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, `LISTEN switchboard`); err != nil {
		return err
	}
	listening()
	var message []byte
	for {
		n, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		left, part, _ := strings.Cut(n.Payload, " ")
		if message, err = base64.StdEncoding.AppendDecode(message, []byte(part)); err != nil {
			return errors.New("something else sends on the channel switchboard")
		} else if left == "0" {
			hear(message)
			message = nil
		}
	}
}

// Gone implements replica.Bus.
func (e *postgres) Gone(ctx context.Context, ids []string) ([]string, error) {
	t := newTx(ctx, e.reader())
	gone := all(t, value[string], `SELECT open FROM unnest($1::text[]) AS open WHERE NOT (EXISTS (SELECT 1 FROM endpoints WHERE id = open)
		OR EXISTS (SELECT 1 FROM endpoints WHERE key_id = open) OR EXISTS (SELECT 1 FROM grants WHERE id = open)
		OR EXISTS (SELECT 1 FROM connections WHERE id = open) OR EXISTS (SELECT 1 FROM upstreams WHERE spec_id = open))`, ids)
	return gone, t.err
}
