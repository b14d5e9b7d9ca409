package mcpmount

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"switchboard/internal/live"
)

// On 2026-07-28 the doorbell is an update of the queue's resource, which an endpoint has for
// each queue that it may claim from.
const queueURIPrefix = "switchboard://queues/"

func queueResource(name string) *mcp.Resource {
	return &mcp.Resource{
		URI: queueURIPrefix + name, Name: name, MIMEType: "application/json",
		Description: "How many todos are pending on queue " + name + ". It is updated when one is ready: call claim_next then.",
	}
}

type queueStatus struct {
	Queue   string `json:"queue"`
	Pending int    `json:"pending"`
}

func (m *Mount) readQueue(ctx context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
	q, err := m.Queue.Queue(ctx, visitOf(ctx).caller(), strings.TrimPrefix(req.Params.URI, queueURIPrefix))
	if err != nil {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: public(ctx, err).Error()}
	}
	status, err := json.Marshal(queueStatus{Queue: q.Name, Pending: q.Pending})
	return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: req.Params.URI, MIMEType: "application/json", Text: string(status)}}}, err
}

func subscribe(ctx context.Context, req *mcp.SubscribeRequest) error {
	name, ok := strings.CutPrefix(req.Params.URI, queueURIPrefix)
	if !ok || !slices.Contains(visitOf(ctx).Access.Endpoint.Scope.Queues, name) {
		return mcp.ResourceNotFoundError(req.Params.URI)
	}
	return nil
}

// ringListeners starts the doorbell of a subscriptions/listen request once the SDK has
// acknowledged it, since nothing may be sent before that.
func (m *Mount) ringListeners(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		ack, ok := req.GetParams().(*mcp.SubscriptionsAcknowledgedParams)
		if !ok {
			return next(ctx, method, req)
		}
		var queues []string
		for _, uri := range ack.Notifications.ResourceSubscriptions {
			queues = append(queues, strings.TrimPrefix(uri, queueURIPrefix))
		}
		slices.Sort(queues)
		v := visitOf(ctx)
		v.Work.Stream(v.Access.ExpiresAt)
		doorbell := m.Queue.Doorbell(v.caller(), slices.Compact(queues))
		result, err := next(ctx, method, req)
		go func() {
			defer doorbell.Close()
			session := req.GetSession().(*mcp.ServerSession)
			for {
				ring, err := doorbell.Next(ctx)
				if err == nil {
					err = session.NotifyResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: queueURIPrefix + ring.Queue})
				}
				if err != nil {
					break
				}
			}
			if ctx.Err() == nil {
				v.Work.Cut(context.Canceled) // a stream that can no longer ring must not look alive
			}
		}()
		return result, err
	}
}

// listenResult stands in for the SDK's, whose resultType only the SDK can set.
type listenResult struct {
	Meta       mcp.Meta `json:"_meta"`
	ResultType string   `json:"resultType"`
}

// endListen answers a subscriptions/listen request that was cut by its token's expiry or by a
// shutdown. Some clients listen again only on that answer, and take a closed stream for a quiet
// one. A revoked caller has nothing to come back to, and is sent nothing.
func (v *visit) endListen() error {
	cause := context.Cause(v.done)
	if cause == nil || (errors.Is(cause, live.ErrEnded) && !errors.Is(cause, live.ErrTimeUp)) {
		return nil
	}
	result, err := json.Marshal(listenResult{mcp.Meta{mcp.MetaKeySubscriptionID: v.listen.Raw()}, "complete"})
	if err != nil {
		return err
	}
	event, err := messageEvent(&jsonrpc.Response{ID: v.listen, Result: result})
	if err == nil {
		v.Reply.Farewell(event)
	}
	return err
}
