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
	"switchboard/internal/site"
	"switchboard/internal/text"
	"switchboard/vend"
	"switchboard/web/api"
)

// OnEndpoint calls an operation of the endpoint that a person named: by its slug, its URL, or its
// name if only one of their own has that. It returns the slug too.
func OnEndpoint[Out any](ctx context.Context, c *Client, typed string, call func(path string) (Out, error)) (out Out, slug string, _ error) {
	slug = c.Slug(typed)
	segment, err := Segment("endpoint", slug)
	if err != nil {
		return out, "", err
	}
	out, err = call("/endpoints" + segment)
	if problem, ok := errors.AsType[*api.Problem](err); !ok || problem.Status != http.StatusNotFound {
		return out, slug, err
	}
	named, nameErr := c.resolve(ctx, slug)
	if nameErr != nil || named == slug {
		return out, "", cmp.Or(nameErr, err)
	}
	out, err = call("/endpoints/" + named)
	return out, named, err
}

// resolve returns the slug of the person's one live endpoint with the name. What has the form of a
// slug and names none is taken for one.
func (c *Client) resolve(ctx context.Context, name string) (string, error) {
	var slugs []string
	for e, err := range List[api.Endpoint](ctx, c, "/endpoints", url.Values{"q": {name}, "own": {"true"}}) {
		if err != nil && !vend.IsSlug(name) {
			return "", fmt.Errorf("give the endpoint's slug, since its name cannot be looked up: %w", err)
		} else if err == nil && e.Name == name {
			slugs = append(slugs, e.Slug)
		}
	}
	switch {
	case len(slugs) > 1:
		return "", fault.New(fault.Invalid, "several endpoints are named %s; give one of %s", name, strings.Join(slugs, ", "))
	case len(slugs) == 1:
		return slugs[0], nil
	case !vend.IsSlug(name):
		return "", fault.New(fault.NotFound, "no such endpoint: none of yours that is live is named %s", name)
	}
	return name, nil
}

// Slug reads an endpoint's slug or URL.
func (c *Client) Slug(typed string) string {
	if route, ours := c.Site.Route(typed); ours {
		typed = strings.TrimPrefix(route, site.MountPrefix)
	}
	return text.Hyphenate(typed)
}
