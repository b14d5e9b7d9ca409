package upstream

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"switchboard/internal/text"
)

// entry is one server in the upstreams file, with each client's spelling of its fields.
type entry struct {
	Type, Transport, TransportType string
	Disabled                       bool
	Enabled                        *bool

	URL, HTTPURL, ServerURL string
	Headers                 map[string]Scalar
	Token                   *PastedToken
	OAuth                   *entryOAuth
	Methods                 words

	Command, Cwd string
	Args         []Scalar
	Env          map[string]Scalar

	// These tell a client how to show a server or when to ask its user, and mean nothing here.
	// Any other unknown field is refused: it may be a limit that its writer counts on.
	Name, Description, Icon, Gallery, Version, Dev, Timeout, AutoApprove, AlwaysAllow, Trust json.RawMessage
}

type entryOAuth struct {
	OAuth
	Scopes       words  `json:"scopes"`
	CamelID      string `json:"clientId"`
	CamelSecret  string `json:"clientSecret"`
	CallbackPort json.RawMessage
}

// Scalar is a string, or a number or a truth value that stands for its own spelling.
type Scalar string

// UnmarshalJSON implements json.Unmarshaler.
func (s *Scalar) UnmarshalJSON(data []byte) error {
	if *s = Scalar(data); bytes.ContainsAny(data[:1], `"{[n`) {
		*s = ""
		return json.Unmarshal(data, (*string)(s))
	}
	return nil
}

// words is a list, or one string that has them all.
type words []string

func (w *words) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(w))
}

// parseEntry reads an entry of a file in the folder dir, which is where its command runs.
func parseEntry(raw json.RawMessage, dir string) (s Spec, enabled bool, err error) {
	var e entry
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&e)
	if e.Disabled || (e.Enabled != nil && !*e.Enabled) {
		return s, false, nil
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return s, false, fmt.Errorf("%s cannot be a JSON %s", cmp.Or(strings.ToLower(wrong.Field), "it"), wrong.Value)
	} else if err != nil {
		return s, false, fmt.Errorf("%s; remove it, or check its spelling", text.Clip(strings.TrimPrefix(err.Error(), "json: "), 100))
	}

	address := cmp.Or(e.URL, e.HTTPURL, e.ServerURL)
	if address != e.URL+e.HTTPURL+e.ServerURL {
		return s, false, errors.New("it has more than one URL; keep only url")
	}
	var x Expander
	s = Spec{
		URL: x.ExpandHidden("url", address), Headers: x.expandAll(e.Headers), Token: e.Token, Methods: e.Methods,
		Command: x.Expand(e.Command), Env: x.expandAll(e.Env), Dir: x.Expand(e.Cwd),
	}
	for _, arg := range e.Args {
		s.Args = append(s.Args, x.Expand(string(arg)))
	}
	if o := e.OAuth; o != nil {
		s.OAuth = x.ExpandOAuth(OAuth{
			Issuer: o.Issuer, AuthorizationEndpoint: o.AuthorizationEndpoint, TokenEndpoint: o.TokenEndpoint,
			ClientID: cmp.Or(o.ClientID, o.CamelID), ClientSecret: cmp.Or(o.ClientSecret, o.CamelSecret),
			AuthMethod: o.AuthMethod, Scopes: o.Scopes, PKCE: o.PKCE,
		})
	}
	if s.Command != "" && !filepath.IsAbs(s.Dir) {
		s.Dir = filepath.Join(dir, s.Dir)
	}
	return s, true, cmp.Or(x.Err, checkTransport(cmp.Or(e.Type, e.Transport, e.TransportType), s))
}

func checkTransport(typed string, s Spec) error {
	switch name := strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(typed)); {
	case s.Command == "" && s.URL == "":
		return errors.New("it needs a command or a url")
	case name == "sse":
		return errors.New("the transport sse is not supported; give the server's streamable HTTP URL, which often ends in /mcp, with the type http")
	case name == "", s.Command != "" && (name == "stdio" || name == "local"), s.URL != "" && (name == "http" || name == "streamablehttp" || name == "remote"):
		return nil
	}
	return fmt.Errorf("the type %q does not fit: a command is stdio, and a url is http", text.Clip(typed, 40))
}
