package app

import (
	"cmp"
	"context"
	"errors"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"switchboard/internal/notice"
	"switchboard/internal/secret"
)

// wireNotices leaves a.notices nil unless there is a URL to post to.
func (a *App) wireNotices(ctx context.Context, cfg Config, key secret.MasterKey) error {
	if target := strings.TrimSpace(cfg.NotifyURL); target != "" {
		if _, err := a.egress.ParseDestination(target); err != nil {
			return flagError("--notify-url", err)
		}
		signer, err := standardwebhooks.NewWebhook(cmp.Or(strings.TrimSpace(cfg.NotifySecret), notice.Secret(key)))
		if err != nil {
			return errors.New("--notify-secret must be base64, with or without whsec_ before it; openssl rand -base64 32 makes one")
		}
		a.notices = &notice.Sender{Store: a.store, Site: a.Site, URL: target, Signer: signer, Egress: a.egress}
	}
	return a.store.SetNotices(ctx, a.notices != nil)
}
