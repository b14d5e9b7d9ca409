package app

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/acme"
	"golang.org/x/crypto/acme/autocert"
	"golang.org/x/time/rate"

	"switchboard/internal/secret"
	"switchboard/store"
)

// TLS is the flags with which the server speaks https itself.
type TLS struct {
	TLSCert       string `name:"tls-cert" type:"path" default:"" placeholder:"FILE" help:"A certificate chain in PEM. It is read again when it changes."`
	TLSKey        string `name:"tls-key" type:"path" default:"" placeholder:"FILE" help:"Its private key."`
	ACME          bool   `name:"acme" help:"Get a certificate for the base URL's host, and accept the authority's terms. It must reach this server on port 443."`
	ACMEDirectory string `name:"acme-directory" placeholder:"URL" default:"https://acme-v02.api.letsencrypt.org/directory" help:"The authority. Default: Let's Encrypt."`
}

func (t TLS) on() bool { return t.ACME || t.TLSCert != "" }

// tlsConfig returns nil for plain HTTP. It offers no HTTP/2, with which one connection could hold
// a hundred times the memory.
func (a *App) tlsConfig(t TLS, key secret.MasterKey) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}}
	base, err := url.Parse(a.Site.Origin)
	switch {
	case err != nil:
		return nil, err
	case (t.TLSCert == "") != (t.TLSKey == ""):
		return nil, errors.New("--tls-cert and --tls-key go together")
	case !t.on():
		return nil, nil
	case !a.Site.Secure():
		return nil, errors.New("with TLS, --base-url must start with https://")
	case t.ACME && t.TLSCert != "":
		return nil, errors.New("give --acme or --tls-cert, not both")
	case t.ACME && (a.Site.Loopback || !strings.Contains(base.Hostname(), ".")):
		return nil, errors.New("--acme needs a --base-url with a public host name")
	case t.ACME:
		manager := &autocert.Manager{
			Prompt: autocert.AcceptTOS, HostPolicy: autocert.HostWhitelist(base.Hostname()), Cache: certificates{a.store, key.Sealer("certificate")},
			Client: &acme.Client{DirectoryURL: t.ACMEDirectory, HTTPClient: a.egress.Allowing(t.ACMEDirectory).Client(time.Minute, 1<<20)},
		}
		config.GetCertificate, config.NextProtos = manager.GetCertificate, append(config.NextProtos, acme.ALPNProto)
		return config, nil
	}
	files := &certificateFiles{TLS: t, looks: rate.Sometimes{Interval: time.Second}}
	config.GetCertificate = files.get
	return config, flagError("--tls-cert", files.load())
}

// certificateFiles serves the last pair that was whole: a renewal writes its two files one after the other.
type certificateFiles struct {
	TLS
	looks   rate.Sometimes
	current atomic.Pointer[tls.Certificate]
}

func (f *certificateFiles) load() error {
	pair, err := tls.LoadX509KeyPair(f.TLSCert, f.TLSKey)
	if err == nil {
		f.current.Store(&pair)
	}
	return err
}

func (f *certificateFiles) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	f.looks.Do(func() {
		if err := f.load(); err != nil {
			slog.Warn("keeping the certificate that was read before", "error", err)
		}
	})
	return f.current.Load(), nil
}

// certificates keeps what ACME needs in the database, sealed, so that replicas share it.
type certificates struct {
	store  *store.Store
	sealer secret.Sealer
}

func (c certificates) Get(ctx context.Context, name string) ([]byte, error) {
	sealed, err := c.store.Setting(ctx, "acme "+name)
	if data, ok := c.sealer.Open(sealed, name); ok || err != nil {
		return data, err
	}
	return nil, autocert.ErrCacheMiss
}

func (c certificates) Put(ctx context.Context, name string, data []byte) error {
	_, err := c.store.SwapSetting(ctx, "acme "+name, c.sealer.Seal(data, name))
	return err
}

func (c certificates) Delete(ctx context.Context, name string) error {
	_, err := c.store.SwapSetting(ctx, "acme "+name, "")
	return err
}
