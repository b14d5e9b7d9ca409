package upstream

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"switchboard/internal/fault"
)

// Credential says whose credential an upstream is used with.
type Credential string

// The kinds of credential.
const (
	None     Credential = "none"
	Shared   Credential = "shared"
	Personal Credential = "personal"
	Mixed    Credential = "personal+shared"
)

var credentialWords = map[Credential]string{
	None:     "with no credential",
	Shared:   "with access that an admin shares",
	Personal: "with your own credential",
	Mixed:    "with your own credential, and one that an admin shares",
}

// Words is what the consent page says of it.
func (c Credential) Words() string { return credentialWords[c] }

// Credential counts a local process as shared: it has this machine's files and network.
func (s Spec) Credential() Credential {
	switch secrets := s.sharesAccess(); {
	case s.Personal() && secrets:
		return Mixed
	case s.Personal():
		return Personal
	case secrets || len(s.Headers) > 0 || s.Kind() == Stdio:
		return Shared
	}
	return None
}

// mayAuthorize is wider than secretName: here a false alarm only makes an admin list who may vend.
var mayAuthorize = regexp.MustCompile(`(?i)auth|key|token|secret|pass|cookie|credential|signature`)

func (s Spec) sharesAccess() bool {
	path, query, _ := strings.Cut(s.URL, "?")
	return mayAuthorize.MatchString(query) || maskURL(path) != path ||
		slices.ContainsFunc(slices.Collect(maps.Keys(s.Headers)), mayAuthorize.MatchString)
}

const schemes = `(?i:Bearer|Basic|Token|Api-?Key|Key|Bot|SSWS) +`

var (
	// secretName goes by a name's last word, mostly, so that GIT_AUTHOR_NAME and MAX_TOKENS are none.
	secretName = regexp.MustCompile(`(?i)(secret|password)([^a-z]|$)|(token|key|authorization)$|(^|[^a-z])(auth|pass|passwd|pwd|pat|cookie|credentials?|signature|sig)$`)
	// assignment finds a name and a value inside other text: in JSON, a header line, a query or NAME=value.
	assignment = regexp.MustCompile(`([\w.-]+)["']?\s*[:=]\s*["']?(?:` + schemes + `)?([^\s"',;&{]+)`)
	// authorization finds the key behind a scheme of any name.
	authorization = regexp.MustCompile(`(?i)authorization["']?\s*[:=]\s*["']?[\w-]+ +([^\s"',;]+)`)
	authScheme    = regexp.MustCompile(`^` + schemes)
	urlSecret     = regexp.MustCompile(`://[^/:@\s]*:([^/\s]+)@|/(\w{24,}=*)(?:[/?]|$)`)
)

// Secrets returns the values in the spec that are named like credentials, and the passwords and
// long keys in its URLs.
func (s Spec) Secrets() (secrets []string) {
	add := func(secret string) {
		decoded, _ := url.QueryUnescape(secret)
		secrets = append(secrets, secret, decoded)
	}
	consider := func(name, value string) {
		if secretName.MatchString(name) {
			add(authScheme.ReplaceAllString(value, ""))
			if words := strings.Fields(value); len(words) == 2 { // the first may be a scheme that we do not know
				add(words[1])
			}
		}
		for rest := value; ; {
			found := assignment.FindStringSubmatchIndex(rest)
			if found == nil {
				break
			}
			if secretName.MatchString(rest[found[2]:found[3]]) {
				add(rest[found[4]:found[5]])
			}
			rest = rest[found[3]:] // the value may hold another
		}
		for _, found := range authorization.FindAllStringSubmatch(value, -1) {
			add(found[1])
		}
		if strings.Contains(value, "://") {
			for _, found := range urlSecret.FindAllStringSubmatch(value, -1) {
				add(found[1] + found[2])
			}
		}
	}
	for _, values := range []map[string]string{s.Headers, s.Env} {
		for name, value := range values {
			consider(name, value)
		}
	}
	consider("", s.URL)
	for i, arg := range s.Args {
		flag := ""
		if i > 0 && strings.HasPrefix(s.Args[i-1], "-") && !strings.Contains(s.Args[i-1], "=") {
			flag = s.Args[i-1]
		}
		consider(flag, arg)
	}
	return secrets
}

// Mask stands for a stored value. Saving it back keeps that value.
const Mask = "********"

// Masked is the spec as an admin may read it back.
func (s Spec) Masked() Spec {
	hide := func(values map[string]string) map[string]string {
		values = maps.Clone(values)
		for name := range values {
			values[name] = Mask
		}
		return values
	}
	s.Headers, s.Env, s.Args, s.URL = hide(s.Headers), hide(s.Env), nil, maskURL(s.URL)
	if s.OAuth != nil && s.OAuth.ClientSecret != "" {
		s.OAuth = new(*s.OAuth)
		s.OAuth.ClientSecret = Mask
	}
	return s
}

// plainWords matches words that each end with a hyphen, such as mcp-GitHub-API-v2-2025-.
var plainWords = regexp.MustCompile(`^(([a-z]{1,16}\d{0,4}|[a-z]\d[a-z]|([A-Z][a-z]{1,15}){1,3}|[A-Z]{1,5}\d?|\d{1,4})-)+$`)

// mayBeKey is wider than urlSecret, which would spoil results if it took every UUID.
func mayBeKey(part string) bool {
	return len(part) >= 24 && (part == strings.ToUpper(part) || !plainWords.MatchString(part+"-"))
}

// maskURL hides the query, and each part of the path that may be a key.
func maskURL(raw string) string {
	path, _, hasQuery := strings.Cut(raw, "?")
	parts := strings.Split(path, "/")
	for i, part := range parts {
		if i > 2 && mayBeKey(part) { // past the scheme and the host
			parts[i] = Mask
		}
	}
	masked := strings.Join(parts, "/")
	if hasQuery {
		return masked + "?" + Mask
	}
	return masked
}

// unmask puts back what Masked hid, unless it would now go to another place. It changes s, which normal made.
func (s *Spec) unmask(old Spec) error {
	if s.URL == maskURL(old.URL) {
		s.URL = old.URL
	} else if strings.Contains(s.URL, Mask) {
		return fault.Field("url", "give its hidden part again: the stored one is kept only for the same URL")
	}
	for name, value := range s.Headers {
		if value != Mask {
			continue
		}
		if s.Headers[name] = old.Headers[name]; s.URL != old.URL || old.Headers[name] == "" {
			return fault.Field("headers", "give the value of %s again: a stored one is kept only for the same URL", name)
		}
	}
	if s.OAuth != nil && s.OAuth.ClientSecret == Mask {
		if old.OAuth == nil || old.OAuth.TokenEndpoint != s.OAuth.TokenEndpoint {
			return fault.Field("client_secret", "give it again: the stored one is kept only for the same token endpoint")
		}
		s.OAuth.ClientSecret = old.OAuth.ClientSecret
	}
	return nil
}
