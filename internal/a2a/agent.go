// Package a2a serves /a2a/{slug}: an endpoint that may push, as an A2A 1.0 agent over JSON-RPC.
// A task is a todo, so nothing is stored here.
package a2a

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/a2aproject/a2a-go/v2/log"

	"switchboard/authz/bearer"
	"switchboard/internal/fault"
	"switchboard/internal/gate"
	"switchboard/internal/queue"
	"switchboard/vend"
)

// Agent serves every endpoint.
type Agent struct {
	door    *bearer.Door
	queue   *queue.Service
	version string
	rpc     http.Handler
}

// New returns the agent.
func New(door *bearer.Door, queues *queue.Service, version string) *Agent {
	a := &Agent{door: door, queue: queues, version: version}
	a.rpc = a2asrv.NewJSONRPCHandler(a, a2asrv.WithTransportKeepAlive(bearer.KeepAlive))
	return a
}

// visit is one authenticated request. The library hands it to the methods through their context.
type visit struct {
	*bearer.Visit
	by   queue.Caller
	body []byte
	// unsupported refuses a request for another version of the protocol.
	unsupported error
}

type visitKey struct{}

func visitOf(ctx context.Context) (*visit, error) {
	v := ctx.Value(visitKey{}).(*visit)
	return v, v.unsupported
}

// quiet is the library's logger. All that it reports is a write to a caller that has gone.
var quiet = slog.New(slog.DiscardHandler)

var hasParams = regexp.MustCompile(`"params"\s*:`)

// Serve answers a request that the door has let in.
func (a *Agent) Serve(r *http.Request, admitted *bearer.Visit) (err error) {
	v := &visit{Visit: admitted, by: admitted.Access.Endpoint.Caller(), unsupported: checkVersion(r)}
	if !v.Access.Endpoint.Scope.Allows(vend.Push) {
		return fault.New(fault.Forbidden, "this endpoint takes no tasks; its owner can vend one with the verb push")
	}
	if r.Method != http.MethodPost {
		v.Reply.Header().Set("Allow", http.MethodPost)
		gate.Refuse(v.Reply, http.StatusMethodNotAllowed, "method_not_allowed", "POST JSON-RPC here; the agent card is below this URL, at "+CardPath)
		return nil
	}
	if v.body, err = v.Reply.ReadBody(r); err != nil {
		return err
	}
	if !hasParams.Match(v.body) { // JSON-RPC lets them be left out, and the library does not
		v.body = bytes.Replace(v.body, []byte(`{`), []byte(`{"params":{},`), 1)
		r.Body = io.NopCloser(bytes.NewReader(v.body))
	}
	a.door.Work.Activity.Count(v.by.EndpointID)
	v.Reply.Header().Set("Cache-Control", "no-store")
	a.rpc.ServeHTTP(v.Reply, r.WithContext(log.AttachLogger(context.WithValue(r.Context(), visitKey{}, v), quiet)))
	return nil
}

// checkVersion lets a request that names none pass. That should mean 0.3, whose methods have other
// names, so whoever reaches one of ours has only left the header out.
func checkVersion(r *http.Request) error {
	asked := strings.TrimSpace(cmp.Or(r.Header.Get(a2a.SvcParamVersion), r.URL.Query().Get(a2a.SvcParamVersion)))
	if asked == "" || strings.HasPrefix(asked+".", string(a2a.Version)+".") {
		return nil
	}
	return a2a.NewError(a2a.ErrVersionNotSupported, "this agent speaks A2A "+string(a2a.Version)+" only")
}

// refusal words an error of the rules for the protocol. A conflict is the method's own kind of error.
func (v *visit) refusal(err, conflict error) error {
	if _, worded := errors.AsType[*a2a.Error](err); worded || err == nil {
		return err
	}
	f, public := errors.AsType[*fault.Error](err)
	switch {
	case errors.Is(err, queue.ErrNoTodo):
		return a2a.NewError(a2a.ErrTaskNotFound, "this endpoint has no such task")
	case v.CutFor(err) || !public || f.Code == fault.Internal:
		return a2a.NewError(a2a.ErrInternalError, "")
	case f.Code == fault.Conflict:
		return a2a.NewError(conflict, f.Error())
	}
	return a2a.NewError(a2a.ErrInvalidParams, f.Error())
}

// params reads the request's own JSON again. The library's types would round a large number, and
// hold metadata as maps.
func params[T any](v *visit) (T, error) {
	var request struct{ Params T }
	err := json.Unmarshal(v.body, &request)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fault.Field(strings.TrimPrefix(wrong.Field, "Params."), "cannot be a JSON %s", wrong.Value)
	}
	return request.Params, err
}

// GetTaskPushConfig implements a2asrv.RequestHandler.
func (*Agent) GetTaskPushConfig(context.Context, *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	return nil, a2a.ErrPushNotificationNotSupported
}

// ListTaskPushConfigs implements a2asrv.RequestHandler.
func (*Agent) ListTaskPushConfigs(context.Context, *a2a.ListTaskPushConfigRequest) (*a2a.ListTaskPushConfigResponse, error) {
	return nil, a2a.ErrPushNotificationNotSupported
}

// CreateTaskPushConfig implements a2asrv.RequestHandler.
func (*Agent) CreateTaskPushConfig(context.Context, *a2a.PushConfig) (*a2a.PushConfig, error) {
	return nil, a2a.ErrPushNotificationNotSupported
}

// DeleteTaskPushConfig implements a2asrv.RequestHandler.
func (*Agent) DeleteTaskPushConfig(context.Context, *a2a.DeleteTaskPushConfigRequest) error {
	return a2a.ErrPushNotificationNotSupported
}
