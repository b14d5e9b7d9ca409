package client

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/text"
)

// ErrNeedsFetch says that the client can be judged only once a person has signed in.
var ErrNeedsFetch = errors.New("the client's metadata document must be fetched")

// ForAuthorization returns a client that may start an authorization. A metadata document is
// fetched only on behalf of a signed-in person, so no stranger can make the server fetch anything.
// With no personID, a missing or stale copy gives ErrNeedsFetch.
func (s *Service) ForAuthorization(ctx context.Context, id, personID string) (Client, error) {
	if !strings.Contains(id, "://") || s.documents.pinned[id] {
		return s.Known(ctx, id)
	}
	if err := s.Policy.admitDocument(id); err != nil {
		return Client{}, err
	}
	kept, err := s.Known(ctx, id)
	switch {
	case err != nil && !errors.Is(err, ErrUnknown):
		return Client{}, err
	case err == nil && time.Now().Before(kept.FreshUntil):
		return kept, nil
	case personID == "":
		return Client{}, ErrNeedsFetch
	}

	c, err := s.documents.fetch(ctx, id, personID)
	_, passing := errors.AsType[unreachableError](err)
	if passing && len(kept.Redirects) > 0 {
		slog.WarnContext(ctx, "using the last good copy of a client metadata document", "client", id, "error", err)
		c, err = kept, nil
		c.FreshUntil = time.Now().Add(minFreshness)
	} else if !passing && err != nil && len(kept.Redirects) > 0 {
		kept.Redirects = nil // so that no later outage brings a withdrawn copy back
		if err := s.store.SaveClient(ctx, kept); err != nil {
			return Client{}, err
		}
	}
	if passing && err != nil {
		err = fmt.Errorf("%w; if this lasts, the server's operator can use --pin-client-document, --allow-private or --no-client-documents", err)
	}
	if err != nil {
		return Client{}, fault.Field("client_id", "the app's metadata document at %s cannot be used: %v", text.Clip(id, 200), err)
	}
	return c, s.store.SaveClient(ctx, c)
}

func (p Policy) admitDocument(id string) error {
	switch {
	case !p.Documents:
		return fault.Field("client_id", "client metadata documents are off on this server; ask an admin for a client id")
	case len(p.DocumentURLs) > 0 && !slices.ContainsFunc(p.DocumentURLs, func(u string) bool { return strings.TrimSpace(u) == id }):
		return fault.Field("client_id", "this server does not accept that app; its operator can add it to --allow-client-documents")
	}
	return checkDocumentURL(id)
}

// checkDocumentURL applies the rules of the Client ID Metadata Document draft to a client id.
// The redirect policy already refuses what could disguise a URL's host.
func checkDocumentURL(id string) error {
	if r, err := ParseRedirect(id); err == nil && r.url.Scheme == "https" && len(r.url.Path) > 1 &&
		!slices.ContainsFunc(strings.Split(r.url.Path, "/"), func(s string) bool { return s == "." || s == ".." }) {
		return nil
	}
	return fault.Field("client_id", "a metadata URL must be https, with a path, and with no user, fragment or dot segment")
}

// parseDocument reads a metadata document. Such a client is always public.
func parseDocument(body []byte) (Client, error) {
	m, err := parseMetadata(body)
	if err != nil {
		return Client{}, err
	}
	if err := checkDocumentURL(m.ID); err != nil {
		return Client{}, err
	}
	// Serving it as a public client would quietly drop a protection that its maker asked for.
	if methods := slices.Concat(strings.Fields(m.AuthMethod), m.AuthMethods); len(methods) > 0 && !slices.Contains(methods, AuthNone) {
		return Client{}, fault.Field("token_endpoint_auth_method", "%s is not supported, and the document does not also list none", text.Clip(methods[0], 40))
	}
	c, err := newClient(m.ID, Document, m.Name, m.Redirects)
	if u, _ := url.Parse(m.ID); err == nil {
		c.RegisteredBy = u.Host
	}
	return c, err
}

// Pin makes the operator's copy of a metadata document the only one: its URL is never fetched.
// It must be called before the server serves.
func (s *Service) Pin(ctx context.Context, body []byte) error {
	c, err := parseDocument(body)
	if err != nil {
		return fmt.Errorf("not a client metadata document: %w", err)
	}
	s.documents.pinned[c.ID] = true
	return s.store.PinClient(ctx, c)
}
