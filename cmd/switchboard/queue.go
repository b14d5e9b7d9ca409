package main

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"switchboard/internal/fault"
	"switchboard/internal/operator"
	"switchboard/internal/text"
	"switchboard/internal/upstream"
	"switchboard/web/api"
)

type queuesCommand struct {
	Search string `arg:"" optional:"" help:"Only names that contain this."`
	remote
}

func (*queuesCommand) Help() string { return examples("switchboard queues") }

func (c *queuesCommand) Run(ctx context.Context) error {
	return c.call(ctx, func(client *operator.Client) error {
		return showList(c.output, operator.List[api.Queue](ctx, client, "/queues", url.Values{"q": {c.Search}}), 0, "QUEUE PENDING WAITING CLAIMED DONE FAILED CANCELED OLDEST-PENDING LISTENERS NEEDS", func(q api.Queue) []string {
			oldest := ""
			if q.OldestPendingAt != nil {
				oldest = ago(q.OldestPendingAt)
			}
			n := strconv.Itoa
			return []string{q.Name, n(q.Pending), n(q.Waiting), n(q.Claimed), n(q.Done), n(q.Failed), n(q.Canceled), oldest, n(q.Listeners), strings.Join(q.Needs, ",")}
		})
	})
}

type needsCommand struct {
	Queue     string   `arg:"" help:"It is made on first use."`
	Upstreams []string `arg:"" optional:"" help:"All that it needs."`
	None      bool     `env:"-" help:"It needs none."`
	remote
}

func (*needsCommand) Help() string {
	return examples("switchboard needs ci github", "switchboard needs ci --none")
}

func (c *needsCommand) Run(ctx context.Context) error {
	if text.Blank(c.Upstreams) != c.None {
		return fault.New(fault.Invalid, "name the upstreams that the queue needs, or give --none")
	}
	return c.callOn(ctx, "/queues", "queue's name", c.Queue, func(client *operator.Client, path string) error {
		q, err := operator.Send[api.Queue](ctx, client, http.MethodPut, path, api.QueueSettings{Needs: append([]string{}, c.Upstreams...)})
		if err != nil {
			return err
		}
		say("%s needs %s", q.Name, cmp.Or(strings.Join(q.Needs, ", "), "nothing"))
		sayWait(q.Credential)
		return show(c.output, q)
	})
}

// sayWait tells the owner what to connect, if anything.
func sayWait(lack *upstream.Interrupt) {
	if lack != nil {
		say("waiting: %s %s; connect it at %s", lack.Provider, lack.Reason.Words(), lack.ConnectURL)
	}
}

type ringCommand struct {
	Queue string `arg:"" help:"The queue."`
	remote
}

func (*ringCommand) Help() string { return examples("switchboard ring ci") }

func (c *ringCommand) Run(ctx context.Context) error {
	return c.callOn(ctx, "/queues", "queue's name", c.Queue, func(client *operator.Client, path string) error {
		ring, err := operator.Call[api.Ring](ctx, client, http.MethodPost, path+"/ring")
		if err != nil {
			return err
		}
		var rows [][]string
		for _, h := range ring.Heard {
			rows = append(rows, []string{h.Endpoint, h.How})
		}
		if err := show(c.output, ring, rows...); err != nil || len(rows) > 0 {
			return err
		}
		return errors.New("nobody is listening; todos wait until an agent asks for one")
	})
}
