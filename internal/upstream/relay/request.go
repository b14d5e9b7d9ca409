package relay

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"switchboard/internal/fault"
	"switchboard/internal/text"
	"switchboard/internal/upstream"
	"switchboard/internal/upstream/vault"
)

// requestArgs are the arguments of an HTTP API's tools. They have no say in the host or the headers.
type requestArgs struct {
	Path  string                     `json:"path"`
	Query map[string]upstream.Scalar `json:"query"`
	Body  json.RawMessage            `json:"body"`
	Form  map[string]upstream.Scalar `json:"form"`
}

const (
	pairsSchema = `"type":"object","additionalProperties":{"type":["string","number","boolean"]}`
	readSchema  = `"path":{"type":"string","description":"Below the base URL, as in /items/42. It may have a query."},` +
		`"query":{` + pairsSchema + `,"description":"Query parameters, not yet encoded."}`
	writeSchema = readSchema + `,"body":{"description":"Sent as JSON."},"form":{` + pairsSchema + `,"description":"Sent as a form, in place of body."}`
)

// requestTools returns an HTTP API's tools, one for each of its methods.
func requestTools(u upstream.Upstream) map[string]upstream.Tool {
	tools := map[string]upstream.Tool{}
	for _, method := range u.Methods {
		reads, properties := method == http.MethodGet, writeSchema
		if reads {
			properties = readSchema
		}
		tools[strings.ToLower(method)] = upstream.Tool{
			Name: strings.ToLower(method), Description: "Send a " + method + " request to the HTTP API of " + u.Host() + ", and get its status and body.",
			Input: json.RawMessage(`{"type":"object","required":["path"],"additionalProperties":false,"properties":{` + properties + `}}`),
			Hints: upstream.ToolHints{ReadOnly: reads},
		}
	}
	return tools
}

// request makes one attempt at a tool of an HTTP API.
func (r *Relay) request(ctx context.Context, u upstream.Upstream, credential vault.Credential, c Call) (*mcp.CallToolResult, error) {
	if _, offered := requestTools(u)[c.Pin.Tool.Name]; !offered {
		return nil, fault.New(fault.Conflict, "%s is withheld: %s no longer allows that method", c.Pin.Name, u.Name)
	}
	req, err := newRequest(ctx, strings.ToUpper(c.Pin.Tool.Name), u.URL, c)
	if err != nil {
		return nil, err
	}
	authorize(req.Header, u, credential.Token)
	resp, err := r.Egress.Allowing(u.URL).Client(0, maxAnswer).Do(req)
	var body []byte
	if err == nil {
		defer resp.Body.Close()
		if err := challengeIn(resp, credential.Token); err != nil {
			return nil, err
		}
		body, err = io.ReadAll(resp.Body)
	}
	if err != nil {
		return nil, unreachable(u, err, mayHaveRun)
	}
	return scrub(newScrubber(u).with(credential.Token), resultOf(c.Pin.Name, resp, body))
}

func newRequest(ctx context.Context, method, base string, c Call) (*http.Request, error) {
	var args requestArgs
	if err := text.DecodeArguments(c.Arguments, &args, "path, query, body, form"); err != nil {
		return nil, err
	}
	typedPath, typedQuery, _ := strings.Cut(args.Path, "?")
	path, err := c.Scope.Confine(typedPath)
	if err != nil {
		return nil, err
	}
	query, err := url.ParseQuery(typedQuery)
	if err != nil {
		return nil, fault.Field("path", "its query is not well encoded; give the parameters in query")
	}
	form, body, contentType := url.Values{}, []byte(args.Body), "application/json"
	for name, value := range args.Query {
		query.Add(name, string(value))
	}
	for name, value := range args.Form {
		form.Add(name, string(value))
	}
	if string(body) == "null" {
		body = nil
	}
	var inBody struct {
		Method string `json:"_method"`
	}
	_ = json.Unmarshal(body, &inBody) // a body that is no object overrides nothing
	switch {
	case len(body)+len(form) > 0 && method == http.MethodGet, len(body) > 0 && len(form) > 0:
		return nil, fault.Field("body", "give a body or a form, not both, and neither with GET")
	case overrides(query) || overrides(form) || inBody.Method != "":
		return nil, fault.New(fault.Invalid, "a parameter that names another HTTP method is refused; use the tool of that method")
	case len(form) > 0:
		body, contentType = []byte(form.Encode()), "application/x-www-form-urlencoded"
	}
	target := strings.TrimSuffix(strings.TrimSuffix(base, "/")+path+"?"+query.Encode(), "?")
	req, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err == nil && len(body) > 0 {
		req.Header.Set("Content-Type", contentType)
	}
	return req, err
}

var methodName = regexp.MustCompile(`(?i)^\s*(GET|POST|PUT|PATCH|DELETE|MERGE)\s*$`)

// overrides finds parameters such as _method=DELETE, which many frameworks obey over the real method.
func overrides(params url.Values) bool {
	for name, values := range params {
		for _, value := range values {
			if strings.Contains(strings.ToLower(name), "method") && methodName.MatchString(value) {
				return true
			}
		}
	}
	return false
}

// resultOf gives the status, the few headers that an agent needs, and the body.
func resultOf(tool string, resp *http.Response, body []byte) *mcp.CallToolResult {
	head := []string{fmt.Sprintf("HTTP %d", resp.StatusCode)}
	for _, name := range []string{"Content-Type", "Link", "Retry-After"} {
		if value := strings.Join(resp.Header.Values(name), ", "); value != "" {
			head = append(head, name+": "+value)
		}
	}
	result := &mcp.CallToolResult{IsError: resp.StatusCode/100 != 2, Content: []mcp.Content{&mcp.TextContent{Text: strings.Join(head, "\n")}}}
	switch mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type")); {
	case len(body) == 0:
	case utf8.Valid(body):
		result.Content = append(result.Content, &mcp.TextContent{Text: string(body)})
	case strings.HasPrefix(mediaType, "image/"):
		result.Content = append(result.Content, &mcp.ImageContent{Data: body, MIMEType: mediaType})
	default:
		result.Content = append(result.Content, &mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "switchboard://results/" + tool, MIMEType: mediaType, Blob: body}})
	}
	return result
}
