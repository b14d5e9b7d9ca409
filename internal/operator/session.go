package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"

	"switchboard/authz/client"
	"switchboard/internal/gate"
	"switchboard/internal/site"
	"switchboard/vend"
)

// expiryMargin keeps an access token from expiring in the middle of a command.
const expiryMargin = time.Minute

func oauthConfig(s site.Site) *oauth2.Config {
	return &oauth2.Config{ClientID: client.CLI, Endpoint: oauth2.Endpoint{
		AuthURL: s.URL(site.AuthorizePath), TokenURL: s.URL(site.TokenPath), AuthStyle: oauth2.AuthStyleInParams,
	}}
}

func oauthContext(ctx context.Context) context.Context {
	return context.WithValue(ctx, oauth2.HTTPClient, httpClient)
}

// tokenError words a failed request to the token endpoint.
func tokenError(s site.Site, err error) error {
	refused, answered := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case !answered:
		return unreachable(s, err)
	case refused.ErrorCode == "" || refused.Response.StatusCode >= http.StatusInternalServerError:
		return strange(s, refused.Response.StatusCode)
	}
	return fmt.Errorf("%w: %s says: %s Then %s", ErrSignedOut, s, refused.ErrorDescription, loginHint(s))
}

func (l *login) take(t *oauth2.Token) {
	l.AccessToken, l.RefreshToken, l.ExpiresAt = t.AccessToken, t.RefreshToken, t.Expiry
}

func (l *login) client(s site.Site) *Client {
	return &Client{Site: s, token: l.AccessToken, renew: loginHint(s)}
}

// resume returns a client with a stored login, which it refreshes if need be.
func resume(ctx context.Context, baseURL string) (c *Client, err error) {
	err = withLogins(ctx, func(file *logins) error {
		l, s, err := file.find(baseURL)
		if err == nil && time.Until(l.ExpiresAt) < expiryMargin {
			err = file.refresh(ctx, l, s)
		}
		if err == nil {
			c = l.client(s)
		}
		return err
	})
	return c, err
}

// refresh takes the refresh token off the disk before it sends it. If the answer is then lost,
// the person logs in again, and the token is never sent twice, which would end their endpoints.
func (f *logins) refresh(ctx context.Context, l *login, s site.Site) error {
	token := l.RefreshToken
	if token == "" {
		return fmt.Errorf("%w: the last refresh was cut off; %s", ErrSignedOut, loginHint(s))
	}
	l.RefreshToken = ""
	if err := f.save(); err != nil {
		return err
	}
	var sent atomic.Bool
	ctx = httptrace.WithClientTrace(context.WithoutCancel(ctx), &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }})
	fresh, err := oauthConfig(s).TokenSource(oauthContext(ctx), &oauth2.Token{RefreshToken: token}).Token()
	if err == nil {
		l.take(fresh)
		return f.save()
	}
	// An error of a gateway's, or of a database that went away, leaves open whether the server acted.
	refused, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !sent.Load() || (answered && refused.Response.StatusCode < http.StatusInternalServerError) {
		l.RefreshToken = token
	}
	return errors.Join(tokenError(s, err), f.save())
}

// Logout revokes a stored login at its server, and only then forgets it.
func Logout(ctx context.Context, baseURL string) (s site.Site, err error) {
	err = withLogins(ctx, func(file *logins) (err error) {
		var l *login
		if l, s, err = file.find(baseURL); err != nil {
			return err
		}
		// Either token ends the whole grant, and this one is known even after it has expired.
		form := url.Values{"client_id": {client.CLI}, "token": {l.AccessToken}}
		r, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL(site.RevokePath), strings.NewReader(form.Encode()))
		if err != nil {
			return err
		}
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		resp, err := httpClient.Do(r)
		if err != nil {
			return unreachable(s, err)
		}
		defer resp.Body.Close()
		// A blocked client's grants have ended. Any other refusal may be a proxy's.
		var refusal gate.ErrorBody
		if resp.StatusCode != http.StatusOK && (json.NewDecoder(resp.Body).Decode(&refusal) != nil || refusal.Error != "invalid_client") {
			return strange(s, resp.StatusCode)
		}
		if l.RefreshToken == "" && time.Since(l.ExpiresAt) > vend.SpentRetention-expiryMargin { // its token may have been rotated, and then pruned
			err = fmt.Errorf("this login was cut off too long ago to be revoked from here, and is now forgotten; disconnect it on the settings page of %s", s)
		}
		file.remove(s)
		return errors.Join(err, file.save())
	})
	return s, err
}
