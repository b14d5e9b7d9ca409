// Package operator is the command line's side of the operator API: its calls, and its login.
package operator

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"switchboard/internal/fault"
	"switchboard/internal/paging"
	"switchboard/internal/site"
	"switchboard/internal/text"
	"switchboard/web/api"
)

// httpClient follows no redirect, so a credential goes only to the URL that the person gave.
var httpClient = &http.Client{
	Timeout:       time.Minute,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Client calls one server with one credential.
type Client struct {
	Site  site.Site
	token string
	// renew says how to replace the credential when it is refused.
	renew string
}

// ErrSignedOut is behind every error that a new credential would cure.
var ErrSignedOut = errors.New("not logged in")

// Connect returns a client with the token or, without one, with the stored login for the URL.
// An empty URL is that of the latest login. An empty token is refused: a script whose narrow token
// failed to load must not go on with all that the login may do.
func Connect(ctx context.Context, baseURL string, given *string) (*Client, error) {
	if given == nil {
		return resume(ctx, baseURL)
	}
	token := strings.TrimSpace(*given)
	if token == "" {
		return nil, fault.New(fault.Invalid, "SWITCHBOARD_TOKEN is empty; give it a token, or unset it to use a login")
	}
	if strings.TrimSpace(baseURL) == "" {
		return nil, fault.New(fault.Invalid, "a token needs the server that it is for; set SWITCHBOARD_URL")
	}
	if !text.FitsHeader(token) {
		return nil, fault.New(fault.Invalid, "SWITCHBOARD_TOKEN has a space or a character that no token has; give the token alone")
	}
	s, err := parseSite(baseURL)
	return &Client{Site: s, token: token, renew: "check SWITCHBOARD_TOKEN"}, err
}

func parseSite(baseURL string) (site.Site, error) {
	s, err := site.Parse(baseURL)
	if err != nil {
		return s, fault.Field("--url", "%v", err)
	}
	return s, nil
}

// unreachable words a request that got no answer. Its code tells a script to try again later.
func unreachable(s site.Site, err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return fault.New(fault.Internal, "no answer from %s: %v; check the URL, and that the server is running", s, err)
}

// strange words an answer that is not Switchboard's, such as a proxy's.
func strange(s site.Site, status int) error {
	if status >= http.StatusInternalServerError {
		return fault.New(fault.Internal, "%s answered %d; the server behind it may be down", s, status)
	}
	return fmt.Errorf("%s answered %d, and not as Switchboard does; give the server's base URL, with no path of a page", s, status)
}

// Call sends a request with no body to a path below /api/v1. A refusal is an *api.Problem.
func Call[Out any](ctx context.Context, c *Client, method, path string) (Out, error) {
	return exchange[Out](ctx, c, method, path, nil)
}

// Send is Call with a body.
func Send[Out, In any](ctx context.Context, c *Client, method, path string, body In) (out Out, _ error) {
	encoded, err := text.JSON(body)
	if err != nil {
		return out, err
	}
	return exchange[Out](ctx, c, method, path, encoded)
}

func exchange[Out any](ctx context.Context, c *Client, method, path string, body []byte) (out Out, _ error) {
	r, err := http.NewRequestWithContext(ctx, method, c.Site.URL(site.APIPath+"/v1"+path), bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	r.Header.Set("Authorization", "Bearer "+c.token)
	r.Header.Set("Content-Type", "application/json")
	resp, err := httpClient.Do(r)
	if err != nil {
		return out, unreachable(c.Site, err)
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if err != nil {
		return out, unreachable(c.Site, err)
	}
	if resp.StatusCode == http.StatusNoContent || (resp.StatusCode/100 == 2 && json.Unmarshal(answer, &out) == nil) {
		return out, nil
	}
	var problem api.Problem
	if json.Unmarshal(answer, &problem) != nil || problem.Code == "" || problem.Code == api.NoOperation || problem.Status != resp.StatusCode {
		return out, strange(c.Site, resp.StatusCode)
	}
	if problem.Status == http.StatusUnauthorized {
		problem.Detail += "; " + c.renew
	}
	return out, &problem
}

// List yields every item of a list, and fetches each page only when it is reached.
func List[T any](ctx context.Context, c *Client, path string, query url.Values) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for cursor, more := "", true; more; more = cursor != "" {
			next := url.Values{"cursor": {cursor}, "limit": {strconv.Itoa(paging.MaxLimit)}}
			page, err := Call[api.Page[T]](ctx, c, http.MethodGet, strings.TrimSuffix(path+"?"+next.Encode()+"&"+query.Encode(), "&"))
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			cursor = page.NextCursor
		}
	}
}

// Segment makes what a person typed one segment of a path, whatever is in it.
func Segment(name, typed string) (string, error) {
	if typed = strings.TrimSpace(typed); strings.Trim(typed, "./") == "" {
		return "", fault.New(fault.Invalid, "the %s is empty", name)
	}
	return "/" + url.PathEscape(typed), nil
}
