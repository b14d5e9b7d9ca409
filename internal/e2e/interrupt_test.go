package e2e

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"switchboard/internal/people"
	"switchboard/internal/upstream"
	"switchboard/web/api"
)

const urlMode = `"elicitation":{"url":{}}`

// unconnected is an endpoint whose owner has not connected its upstream.
func (w oauthWorld) unconnected() api.Endpoint {
	w.provider.set(func(s *providerState) { s.listsAnonymously = true })
	return w.owner.VendTools("fake_write", "fake_echo")
}

func (p *Person) connectURL(name string) string {
	return Decode[api.Upstream](p.API(http.MethodGet, "/upstreams/"+name, "").Want(http.StatusOK)).ConnectURL
}

type inputRequired struct {
	ResultType, RequestState string
	InputRequests            map[string]struct {
		Method string
		Params struct{ Mode, URL string }
	}
}

func asking(r Reply) inputRequired { return Decode[struct{ Result inputRequired }](r).Result }

func (a *Agent) retry(tool, args, state, action string) Reply {
	return a.Send("tools/call", tool, `"name":"`+tool+`","arguments":{`+args+`},"requestState":"`+state+`","inputResponses":{"credential":{"action":"`+action+`"}}`)
}

func TestInterruptTakesTheFormThatTheClientDeclared(t *testing.T) {
	w := newOAuthWorld(t)
	e, link := w.unconnected(), w.owner.connectURL("fake")
	for _, era := range Eras {
		for _, declares := range []string{"", `"elicitation":{}`, `"elicitation":{"form":{}}`, urlMode} {
			agent := w.agentOf(e).In(era)
			if agent.Declares = declares; era == Older {
				agent.Initialize()
			}
			reply := agent.Post("fake_write", "")
			Lacks(t, reply.Body, `"form"`, "requestedSchema", "callback")
			switch {
			case declares != urlMode:
				Contains(t, reply.Want(http.StatusOK, `"isError":true`).Result().Error, "fake is not connected", interrupted, link)
			case era == Older:
				Contains(t, reply.Body, `"code":-32042`, `"mode":"url"`, `"url":"`+link+`"`, `"elicitationId":"`)
			default:
				ask := asking(reply)
				request := ask.InputRequests["credential"]
				Equal(t, "the request", []string{ask.ResultType, request.Method, request.Params.Mode, request.Params.URL}, []string{"input_required", "elicitation/create", "url", link})
			}
		}
	}
	Equal(t, "calls", w.fake.calls(), 0)
}

func TestRetryChecksAgain(t *testing.T) {
	w := newOAuthWorld(t)
	e := w.unconnected()
	agent := w.agentOf(e).In(Modern)
	agent.Declares = urlMode
	const args = `"a":1,"b":"x"`
	first := asking(agent.Post("fake_write", args))
	again := asking(agent.retry("fake_write", args, first.RequestState, "accept"))
	Equal(t, "the second request", again.InputRequests, first.InputRequests)
	Lacks(t, first.InputRequests["credential"].Params.URL, first.RequestState, e.Key)

	w.owner.connectTo("fake")
	other := w.Agent(e.URL, w.Register().Connect(w.owner, e.URL).Access).In(Modern)
	for _, refused := range []Reply{
		agent.retry("fake_write", `"a":2,"b":"x"`, first.RequestState, "accept"), agent.retry("fake_echo", args, first.RequestState, "accept"),
		other.retry("fake_write", args, first.RequestState, "accept"), agent.retry("fake_write", args, "A"+first.RequestState, "accept"),
	} {
		Contains(t, refused.Result().Error, "not for this call")
	}
	Contains(t, agent.retry("fake_write", args, first.RequestState, "decline").Result().Error, "connector_auth_declined: ")
	Contains(t, agent.retry("fake_write", args, first.RequestState, "cancel").Result().Error, "did not run")
	Equal(t, "calls", w.fake.calls(), 0)
	w.Restart()
	Equal(t, "the result", agent.retry("fake_write", `"b": "x", "a": 1`, first.RequestState, "accept").Result().Said, "write 1")
	Lacks(t, w.fake.seen.String(), first.RequestState, "inputResponses")
}

func TestRequestStateExpires(t *testing.T) {
	inTime(t, func(t *testing.T, w world) {
		spec := upstream.Spec{URL: "https://api.example", Methods: []string{"GET"}, Token: &upstream.PastedToken{}}
		w.Admin().PutUpstream("rest", spec).Want(http.StatusOK)
		agent := w.agentOf(Decode[api.Endpoint](w.owner.TryVend(`"tools":["rest_get"],"paths":["rest:/"]`))).In(Modern)
		agent.Declares = urlMode
		state := asking(agent.Post("rest_get", "")).RequestState
		time.Sleep(time.Hour - time.Second)
		Equal(t, "the answer", asking(agent.retry("rest_get", "", state, "accept")).ResultType, "input_required")
		time.Sleep(time.Second)
		Contains(t, agent.retry("rest_get", "", state, "accept").Result().Error, "has expired")
	})
}

func TestConnectLinkOpensOnlyForTheOwner(t *testing.T) {
	w := newOAuthWorld(t)
	link, before := w.owner.connectURL("fake"), w.provider.state().requests
	w.admin.Open(link).Want(http.StatusForbidden, "this link is for someone else")
	w.admin.Post(link, nil).Want(http.StatusForbidden)
	w.owner.Post(link, nil, "Sec-Fetch-Site", "cross-site").Want(http.StatusForbidden)
	stranger := w.Browser()
	page := stranger.SignIn(stranger.Open(link).Want(http.StatusOK, "sign in"), w.owner.Email).Want(http.StatusOK, "connect fake", "go to 127.0.0.1")
	Equal(t, "requests to the provider", w.provider.state().requests, before)
	Contains(t, stranger.Submit(page, "/connect").Location().String(), w.provider.URL+"/authorize?")
}

func TestSDKClientGetsThroughTheInterruptByItself(t *testing.T) {
	w := newOAuthWorld(t)
	e := w.unconnected()
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
		Capabilities: &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{URL: &mcp.URLElicitationCapabilities{}}},
		ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			w.owner.Open(w.Get(w.owner.Submit(w.owner.Open(req.Params.URL), "/connect").Location().String()).Location().String())
			return &mcp.ElicitResult{Action: "accept"}, nil
		},
	})
	session := Must(client.Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: e.URL, HTTPClient: &http.Client{Transport: watcher{w.newSDKClient(Modern), e.Key}}}, nil))(t)
	defer session.Close()
	Contains(t, JSON(Must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "fake_write"}))(t)), "write 1")
}

func TestVendingLeadsToConnectingAndBack(t *testing.T) {
	w := newOAuthWorld(t)
	link := w.owner.connectURL("fake")
	problem := Decode[api.Problem](w.owner.TryVend(`"tools":["fake_echo"]`).WantProblem(http.StatusConflict, "credential_required", ""))
	Equal(t, "the problem", problem, api.Problem{
		Title: "Conflict", Status: 409, Code: "credential_required", Detail: problem.Detail, Provider: "fake", Scopes: []string{"read"}, Reason: "missing", ConnectURL: link,
	})
	w.owner.API(http.MethodGet, "/upstreams/fake/tools", "").Want(http.StatusConflict, `"connectUrl":"`+link)

	answers := Form("name", "triage", "upstreams", "fake", "ttl", "1h")
	step := w.owner.Open("/ui/vend/tools?"+answers.Encode()).Want(http.StatusOK, "fake is not connected")
	connect := w.owner.Open("/ui/vend/tools?" + With(answers, "connect", step.Find("button[name=connect]").AttrOr("value", "")).Encode())
	back := w.owner.Open(w.Get(w.owner.Submit(connect, "/connect").Location().String()).Location().String())
	back.Want(http.StatusOK, "fake is connected", "which tools?", "Repeat the arguments.")
	Equal(t, "the answers", back.URL.Query(), answers)

	w.owner.Open("/ui/vend/review?"+answers.Encode()).Want(http.StatusBadRequest, "choose at least one tool")
	review := func() Reply {
		return w.owner.Open("/ui/vend/review?"+With(answers, "tools", "fake_write", "read_only", "fake").Encode()).
			Want(http.StatusOK, "use 3 tools of fake", "with your own credential")
	}
	reviewed := review()
	w.fake.mcp.AddTool(newTool("echo", "Changed after the review.", true), echo)
	w.owner.Submit(reviewed, "/endpoints").Want(http.StatusConflict, "since you reviewed them")
	mount := w.owner.Submit(review(), "/endpoints").Want(http.StatusOK, "vended").Text(".endpoint .copyable pre")
	consent := w.owner.Open(w.Register().Begin(mount).URL()).Want(http.StatusOK, "use 3 tools of fake · with your own credential")
	Equal(t, "the tools on the consent page", consent.Texts(".bullets code"), []string{"fake_echo", "fake_whoami", "fake_write"})

	away := w.owner.Post(link+"&next="+url.QueryEscape("https://evil.example/ui/x"), nil).Location()
	Equal(t, "where connecting leads", w.owner.Open(w.Get(away.String()).Location().String()).URL.Path, "/ui/endpoints")
}

func TestCapabilitiesAdvertiseTheProviders(t *testing.T) {
	w := newOAuthWorld(t)
	rest := upstream.Spec{URL: w.fake.URL, Methods: []string{"get"}, OAuth: w.provider.oauth()}
	rest.OAuth.Issuer, rest.OAuth.ClientID, rest.OAuth.PKCE = "", "app", " Unsupported"
	w.admin.PutUpstream("rest", rest).Want(http.StatusOK)
	authorize, token, scopes := w.provider.URL+"/authorize", w.provider.URL+"/token", []string{"read"}
	Equal(t, "oauth", Decode[api.Capabilities](w.owner.API(http.MethodGet, "/capabilities", "")).OAuth, api.OAuthAbility{
		Supported: true, Grants: []string{"authorization_code", "refresh_token"}, CredentialInterrupt: true, Providers: []api.Provider{
			{ID: "fake", AuthURL: authorize, TokenURL: token, Scopes: scopes, Issuer: w.provider.URL, PKCE: "S256"},
			{ID: "rest", AuthURL: authorize, TokenURL: token, Scopes: scopes, PKCE: "unsupported"},
		},
	})
	w.API(w.owner.NewAPIKey(people.TodosRead), http.MethodGet, "/capabilities", "").Want(http.StatusOK, `"providers":[]`)
	asked := w.owner.pressConnect("rest").Location().RawQuery
	Equal(t, "PKCE is left out only where it is declared unsupported", strings.Contains(asked, "code_challenge"), false)
}
