package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"

	"switchboard/internal/queue"
	"switchboard/web/api"
)

func TestAgentTakesTheCredentialsOfItsMount(t *testing.T) {
	w := newWorld(t)
	peer, route := w.Peer(w.endpoint), "/a2a/"+w.endpoint.Slug
	Equal(t, "its URL in the API", w.endpoint.A2AURL, w.URL+route)
	metadata := w.URL + "/.well-known/oauth-protected-resource" + route
	w.Get(metadata).Want(http.StatusOK, `"resource":"`+peer.URL+`"`)
	for credential, challenge := range map[string]string{
		"": "Bearer ", w.owner.APIKey: `Bearer error="invalid_token", `, w.owner.Vend("ci", "push").Key: `Bearer error="invalid_token", `,
	} {
		reply := Peer{w.Server, peer.URL, credential}.Call("ListTasks", "").Want(http.StatusUnauthorized)
		Equal(t, "the challenge", reply.Header.Get("WWW-Authenticate"), challenge+`resource_metadata="`+metadata+`"`)
	}
	for _, resource := range []string{peer.URL, peer.URL + "/", w.endpoint.URL} {
		token := w.Register().Connect(w.owner, resource).Access
		Peer{w.Server, peer.URL + "/", token}.Call("ListTasks", "").Want(http.StatusOK, `"tasks":[]`)
		w.as(token).Works()
	}
	w.owner.Open(w.Register().Begin(peer.URL).URL()).Want(http.StatusOK, "it can follow and cancel the todos that it adds")

	w.Peer(w.owner.Vend("ci", "read,claim,complete")).Call("ListTasks", "").Want(http.StatusForbidden, "the verb push")
	peer.Call("ListTasks", "", "Origin", "https://evil.example").Want(http.StatusForbidden)
	peer.Call("ListTasks", "", "A2A-Version", "0.3").wantRPCError(-32009)
	peer.Call("SendStreamingMessage", Message("m", onCI), "A2A-Version", "1.1").wantRPCError(-32009)
	peer.Call("ListTasks", "", "A2A-Version", "1.0.1").Want(http.StatusOK, `"tasks":[]`)
	large := `"message":{"messageId":"m","parts":[{"text":"` + strings.Repeat("x", queue.MaxContent) + `"}]` + onCI + `}`
	peer.Call("SendMessage", large).wantRPCError(-32602, "the limit is 4 MiB")
}

func TestAgentAndMountShareOneRateLimit(t *testing.T) {
	inTime(t, func(_ *testing.T, w world) {
		w.agent().Works()
		w.Peer(w.endpoint).Call("ListTasks", "").Want(http.StatusOK)
		w.Peer(w.endpoint).Call("ListTasks", "").Want(http.StatusTooManyRequests)
	}, "--limit-calls", "1")
}

func TestRevocationAndExpiryEndWhatFollowsATask(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		follow := func(peer Peer) (Stream, <-chan Reply) {
			stream, replies := peer.Stream("SendStreamingMessage", Message("m", onCI)), make(chan Reply, 1)
			Receive(t, "the task", stream.Events)
			go func() { replies <- peer.Call("SendMessage", Message("m", onCI)) }()
			return stream, replies
		}
		ended := func(stream Stream, blocked <-chan Reply) {
			Equal(t, "events at its end", w.agent().WaitEnd(stream), nil)
			Contains(t, Receive(t, "the reply", blocked).Want(http.StatusUnauthorized).Header.Get("WWW-Authenticate"), "invalid_token")
		}
		revoked, withToken := w.owner.Vend("ci", "push"), w.Peer(w.endpoint)
		_, tokens := w.connect()
		withToken.Credential = tokens.Access
		stream, blocked := follow(w.Peer(revoked))
		tokenStream, tokenBlocked := follow(withToken)
		time.Sleep(10 * time.Minute)
		Equal(t, "a comment", Receive(t, "a keep-alive", stream.Comments), ": keep-alive")
		w.owner.API(http.MethodGet, "/endpoints/"+revoked.Slug, "").Want(http.StatusOK, `"open_streams":2`)

		w.owner.Revoke(revoked)
		ended(stream, blocked)
		w.owner.API(http.MethodGet, "/endpoints/"+w.endpoint.Slug, "").Want(http.StatusOK, `"open_streams":2`)
		time.Sleep(time.Hour)
		ended(tokenStream, tokenBlocked)
		w.owner.API(http.MethodGet, "/queues/ci", "").Want(http.StatusOK, `"pending":2`)
	})
}

func TestCardsRevealAndClaimNoMoreThanIsThere(t *testing.T) {
	w := newWorld(t)
	card := func(slug string) string {
		return strings.ReplaceAll(w.Get("/a2a/"+slug+"/.well-known/agent-card.json").Want(http.StatusOK).Body, slug, "SLUG")
	}
	Equal(t, "the card of a slug that never was", card("bot-00000000"), card(w.endpoint.Slug))
	Lacks(t, card(w.endpoint.Slug), "github", w.owner.Email)

	peer := w.Peer(w.endpoint)
	public := Must(agentcard.NewResolver(w.HTTP).Resolve(t.Context(), peer.URL+"/.well-known/agent-card.json"))(t)
	Equal(t, "push notifications", public.Capabilities.PushNotifications, false)
	Contains(t, JSON(public.Capabilities), "purposePropagation")
	for _, method := range []string{"CreateTaskPushNotificationConfig", "GetTaskPushNotificationConfig", "ListTaskPushNotificationConfigs", "DeleteTaskPushNotificationConfig"} {
		peer.Call(method, "").wantRPCError(-32003)
	}
	peer.Call("SendMessage", Message("m", onCI)+`,"configuration":{"taskPushNotificationConfig":{"url":"https://example.com"}}`).wantRPCError(-32003)

	described := w.openAPI().Components.SecuritySchemes
	Equal(t, "schemes", len(public.SecuritySchemes), len(described))
	Equal(t, "the key's scheme", public.SecuritySchemes["ApiKeyAuth"].(a2a.HTTPAuthSecurityScheme).Scheme, "bearer")
	flow, theirs := public.SecuritySchemes["OAuth2"].(a2a.OAuth2SecurityScheme).Flows.(a2a.AuthorizationCodeOAuthFlow), described["OAuth2"].Flows.AuthorizationCode
	Equal(t, "the flow", []string{flow.AuthorizationURL, flow.TokenURL}, []string{theirs.AuthorizationURL, theirs.TokenURL})

	w.Do(http.MethodPost, peer.URL, `{"jsonrpc":"2.0","id":6,"method":"GetExtendedAgentCard"}`, "Authorization", Bearer(peer.Credential)).Want(http.StatusOK, `"id":"github"`)
	client := Must(a2aclient.NewFromCard(t.Context(), public, a2aclient.WithJSONRPCTransport(w.HTTP)))(t)
	_, err := client.GetExtendedAgentCard(t.Context(), &a2a.GetExtendedAgentCardRequest{})
	Equal(t, "it is refused without a credential", err != nil, true)
	ctx := a2aclient.AttachServiceParams(t.Context(), a2aclient.ServiceParams{"Authorization": {Bearer(peer.Credential)}})
	skills := Must(client.GetExtendedAgentCard(ctx, &a2a.GetExtendedAgentCardRequest{}))(t).Skills
	Equal(t, "skills", []string{skills[0].ID, skills[1].ID}, []string{"github", "ci"})
}

func TestUnreadRepliesOfOneEndpointHoldUpNoOthers(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		finished := func(e api.Endpoint) (get string) {
			task := w.Peer(e).Send("m", "")
			w.agentOf(e).Call("complete", w.agentOf(e).Call("claim_next", "").Lease(`"result":"`+strings.Repeat("x", 4<<20)+`"`))
			return `"id":"` + string(task.ID) + `"`
		}
		rude, other := w.owner.Vend("ci", AllVerbs), w.Other().Vend("ci", AllVerbs)
		unread, wanted := finished(rude), finished(other)
		for range 16 {
			later(func() error {
				_, err := w.HTTP.Do(w.Peer(rude).Request("GetTask", unread)) //nolint:bodyclose // it is never read
				return err
			})
		}
		began := time.Now()
		w.Peer(other).Call("GetTask", wanted).Want(http.StatusOK, "xxxx")
		Equal(t, "the wait", time.Since(began), 0)
	})
}
