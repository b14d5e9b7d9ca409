package relay

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"switchboard/internal/fault"
	"switchboard/internal/people"
	"switchboard/internal/secret"
	"switchboard/internal/upstream"
	"switchboard/internal/upstream/vault"
)

const (
	// The most that an upstream may list.
	maxListed, maxPages = 2000, 200
	maxToolName         = 128
	// catalogTimeout leaves time for a package runner's first download, inside a page's own limit.
	catalogTimeout = 50 * time.Second
)

// Choose resolves a person's selection against what the upstreams list now.
func (r *Relay) Choose(ctx context.Context, p people.Person, sel upstream.Selection) (upstream.Choice, error) {
	usable, err := r.Upstreams.Usable(ctx, p)
	if err != nil {
		return upstream.Choice{}, err
	}
	return upstream.Choose(usable, sel, func(u upstream.Upstream) ([]upstream.Pin, error) { return r.Catalog(ctx, p, u) })
}

// Catalog lists the tools of an upstream that the person could vend, by name. It returns an
// *upstream.Interrupt if they must connect first.
func (r *Relay) Catalog(ctx context.Context, p people.Person, u upstream.Upstream) (pins []upstream.Pin, err error) {
	tools := requestTools(u)
	if u.Kind() != upstream.API {
		if tools, err = r.ask(ctx, p, u); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(tools)) {
		if exposed := upstream.ExposedName(u.Name, name); len(exposed) <= maxToolName && u.Offers(exposed) {
			pins = append(pins, upstream.Pin{Upstream: u.Name, Name: exposed, Tool: tools[name]})
		}
	}
	return pins, nil
}

// ask lists the tools in a session of its own. Without a credential it tries all the same, since
// some servers challenge only on a call.
func (r *Relay) ask(ctx context.Context, p people.Person, u upstream.Upstream) (map[string]upstream.Tool, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, min(r.Timeout, catalogTimeout), unreachable(u, context.DeadlineExceeded, ""))
	defer cancel()
	credential, err := r.Vault.Resolve(ctx, p.ID, u)
	interrupt, unconnected := errors.AsType[*upstream.Interrupt](err)
	if err != nil && !unconnected {
		return nil, err
	}
	tools, err := withCredential(ctx, r, u, credential, func(credential vault.Credential) (map[string]upstream.Tool, error) {
		l, err := r.acquire(ctx, u, credential, Caller{EndpointID: secret.NewID()})
		if err != nil {
			return nil, err
		}
		defer func() {
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				l.work.Cut(errBroken) // so that a process's last output is logged
			}
			l.release()
			<-l.stopped // so that its process no longer counts against the cap
		}()
		return l.listTools(ctx)
	})
	if unconnected && (err != nil || len(tools) == 0) {
		return nil, interrupt
	}
	return tools, err
}

// listTools returns the tools that can be served, by the upstream's names for them.
func (l *link) listTools(ctx context.Context) (map[string]upstream.Tool, error) {
	tools, hide := map[string]upstream.Tool{}, l.hide.with(*l.token.Load())
	params, size := &mcp.ListToolsParams{}, 0
	for range maxPages {
		page, err := l.session.ListTools(ctx, params)
		if answer, ok := ownError(err); ok {
			return nil, fault.New(fault.Internal, "%s refused to list its tools, with the JSON-RPC error %d", l.upstream.Name, answer.Code)
		} else if err != nil {
			return nil, l.explain(err, "")
		}
		for _, listed := range page.Tools {
			definition, _ := json.Marshal(listed) // it came from JSON
			var tool upstream.Tool
			if size += len(definition); json.Unmarshal(hide.json(definition), &tool) == nil && strings.TrimSpace(tool.Name) != "" {
				tools[tool.Name] = tool
			}
		}
		if len(tools) > maxListed || size > maxAnswer {
			break
		}
		if params = (&mcp.ListToolsParams{Cursor: page.NextCursor}); page.NextCursor == "" {
			return tools, nil
		}
	}
	return nil, fault.New(fault.Internal, "%s lists more than the limit of %d tools, %d pages or %d MiB", l.upstream.Name, maxListed, maxPages, maxAnswer>>20)
}

// tidyTools changes each list before the SDK keeps it. It leaves out what cannot be served, and
// keeps an upstream from putting a comparison off with a long time to live.
func tidyTools(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, req)
		if list, ok := result.(*mcp.ListToolsResult); ok && list != nil {
			list.TTLMs, list.Tools = 0, slices.DeleteFunc(list.Tools, func(t *mcp.Tool) bool { return t == nil || !mend(t) })
		}
		return result, err
	}
}

// mend gives a tool the schemas that every client accepts, which are of objects: one other makes
// some refuse the whole list. It reports false for a tool whose input is something else.
func mend(t *mcp.Tool) bool {
	if output, _ := t.OutputSchema.(map[string]any); output["type"] != "object" {
		t.OutputSchema = nil
	}
	input, _ := t.InputSchema.(map[string]any)
	if input["type"] == nil {
		input = maps.Collect(maps.All(input))
		input["type"] = "object"
	}
	raw, _ := json.Marshal(input) // it came from JSON, and the SDK would encode it again at each call
	t.InputSchema = json.RawMessage(raw)
	return input["type"] == "object"
}
