package site

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"switchboard/internal/text"
)

// ErrPlainHTTP is the one refusal with which ParseRemote still returns the URL.
var ErrPlainHTTP = errors.New("could be read and changed on the way; use https, or a loopback host")

// pastHost finds the path or query of what was meant as a URL. Either can hold a key.
var pastHost = regexp.MustCompile(`(?s)([^:/][/?]).+`)

// ParseRemote reads the URL of another server that we trust, or send a secret to.
func ParseRemote(raw string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(raw))
	switch {
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "":
		return nil, fmt.Errorf("%q is not an http or https URL", text.Clip(pastHost.ReplaceAllString(raw, "$1…"), 100))
	case u.User != nil || u.Fragment != "":
		return nil, fmt.Errorf("the URL on %s must have no user or fragment", u.Host)
	case u.Scheme == "http" && !IsLoopback(u.Hostname()):
		return u, fmt.Errorf("plain http to %s %w", u.Host, ErrPlainHTTP)
	}
	return u, nil
}

// ParseIssuer reads an issuer's identifier. It is not normalised, since issuers are compared as
// strings: with some, a final slash is part of the name.
func ParseIssuer(raw string) (string, error) {
	u, err := ParseRemote(raw)
	if err == nil && u.RawQuery != "" {
		err = fmt.Errorf("the issuer on %s must have no query", u.Host)
	}
	return strings.TrimSpace(raw), err
}
