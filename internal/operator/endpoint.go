package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"switchboard/internal/fault"
	"switchboard/internal/secret"
	"switchboard/internal/site"
	"switchboard/internal/text"
	"switchboard/vend"
	"switchboard/web/api"
)

// OnEndpoint calls an operation of the endpoint that a person named: by its slug, its URL, or its
// name if only one of their own has that. It returns the slug too.
func OnEndpoint[Out any](ctx context.Context, c *Client, typed string, call func(path string) (Out, error)) (out Out, slug string, _ error) {
	slug, err := c.Slug(typed)
	if err != nil {
		return out, "", err
	}
	segment, err := Segment("endpoint", slug)
	if err != nil {
		return out, "", err
	}
	out, err = call("/endpoints" + segment)
	if problem, ok := errors.AsType[*api.Problem](err); !ok || problem.Status != http.StatusNotFound {
		return out, slug, err
	}
	named, nameErr := c.resolve(ctx, slug, isURL(typed))
	if nameErr != nil || named == slug {
		return out, "", cmp.Or(nameErr, err)
	}
	out, err = call("/endpoints/" + named)
	return out, named, err
}

// resolve returns the slug of the person's one live endpoint with the name. What has the form of a
// slug and names none is taken for one. In a URL a name is a template's, and means only what that vended.
func (c *Client) resolve(ctx context.Context, name string, inURL bool) (string, error) {
	var slugs []string
	for e, err := range List[api.Endpoint](ctx, c, "/endpoints", url.Values{"q": {name}, "own": {"true"}}) {
		if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Status == http.StatusForbidden && vend.IsSlug(name) {
			return "", fault.New(fault.NotFound, "no such endpoint; if %s is a name, give the slug, since this credential cannot look names up", name)
		} else if err != nil {
			return "", fmt.Errorf("give the endpoint's slug, since its name cannot be looked up: %w", err)
		} else if e.Name == name && (!inURL || e.Template == name) {
			slugs = append(slugs, e.Slug)
		}
	}
	switch {
	case len(slugs) > 1:
		return "", fault.New(fault.Invalid, "several endpoints are named %s; give one of %s", name, strings.Join(slugs, ", "))
	case len(slugs) == 1:
		return slugs[0], nil
	case !vend.IsSlug(name) && inURL:
		return "", fault.New(fault.NotFound, "no such endpoint: none of yours that is live is at that URL; for someone else's from a template, give its slug")
	case !vend.IsSlug(name):
		return "", fault.New(fault.NotFound, "no such endpoint: none of yours that is live is named %s", name)
	}
	return name, nil
}

func isURL(typed string) bool { return strings.Contains(typed, "/") }

// Slug reads an endpoint's slug, its name, or either of its URLs.
func (c *Client) Slug(typed string) (string, error) {
	if secret.EndpointKey.In(typed) { // it must reach no URL, and no message
		return "", fault.Field("endpoint", "that is a key; give the endpoint's slug, or pipe the key to switchboard revoke --key-stdin")
	}
	if !isURL(typed) {
		return text.Hyphenate(typed), nil
	}
	route, ours := c.Site.Route(typed)
	for _, prefix := range []string{site.MountPrefix, site.A2APrefix} {
		if slug, ok := strings.CutPrefix(route, prefix); ours && ok && !isURL(slug) {
			return text.Fold(slug), nil
		}
	}
	return "", fault.Field("endpoint", "is not the URL of an endpoint at %s; give its slug", c.Site.URL(""))
}
