package app

import (
	"net/http"

	"switchboard/authz"
	"switchboard/internal/a2a"
	"switchboard/internal/gate"
	"switchboard/internal/queue"
	"switchboard/internal/site"
	"switchboard/internal/text"
	"switchboard/web"
	"switchboard/web/view"
)

// route is one line of the server's HTTP surface.
type route struct {
	pattern string
	maxBody int64
	handler http.Handler
}

// routes is the whole HTTP surface, below the base URL's path.
func (a *App) routes() []route {
	ui, public, person := a.console, a.console.Public, a.console.SignedIn
	mount, agent := a.endpoints(site.MountPrefix, a.mount.Serve), a.endpoints(site.A2APrefix, a.agent.Serve)
	const none, form, oauth = 0, web.MaxForm, authz.MaxBody
	routes := []route{
		{"GET /healthz", none, http.HandlerFunc(alive)},
		{"GET /readyz", none, http.HandlerFunc(a.ready)},

		{"GET " + site.AuthorizePath, none, public(ui.Authorize)},
		{site.RegisterPath, oauth, anyOrigin(http.MethodPost, a.authz.Register)},
		{site.TokenPath, oauth, anyOrigin(http.MethodPost, a.authz.Token)},
		{site.RevokePath, oauth, anyOrigin(http.MethodPost, a.authz.Revoke)},
		{"/oauth/upstreams/{name}/client.json", none, anyOrigin(http.MethodGet, a.clientDocument)},
		// Where a client looks when it has skipped discovery.
		{"GET /authorize", none, public(ui.Authorize)},
		{"/register", oauth, anyOrigin(http.MethodPost, a.authz.Register)},
		{"/token", oauth, anyOrigin(http.MethodPost, a.authz.Token)},

		{"/mcp/{slug}", queue.MaxRequest, mount},
		{"/mcp/{slug}/{$}", queue.MaxRequest, mount},
		{"/a2a/{slug}", queue.MaxRequest, agent},
		{"/a2a/{slug}/{$}", queue.MaxRequest, agent},
		{"/a2a/{slug}" + a2a.CardPath, none, anyOrigin(http.MethodGet, a.agent.Card)},
		{"/hooks/{id}", queue.MaxDelivery, a.hooks},
		{"/hooks/{id}/{$}", queue.MaxDelivery, a.hooks},
		{"/api/", queue.MaxRequest, a.api},

		{"GET /{$}", none, public(ui.Home)},
		{"GET /ui", none, public(ui.Home)},
		{"GET /ui/{$}", none, public(ui.Home)},
		{"GET /ui/static/{name}", none, http.HandlerFunc(view.ServeAsset)},
		{"GET /ui/setup", none, public(ui.JoinPage)},
		{"POST /ui/setup", form, public(ui.Join)},
		{"GET /ui/join", none, public(ui.JoinPage)},
		{"POST /ui/join", form, public(ui.Join)},
		{"POST /ui/sso", form, public(ui.BeginSignOn)},
		{"GET /ui/sso/callback", none, public(ui.FinishSignOn)},
		{"GET /ui/login", none, public(ui.LoginPage)},
		{"POST /ui/login", form, public(ui.Login)},
		{"POST /ui/logout", form, person(ui.Logout)},
		{"GET /ui/consent", none, person(ui.ConsentPage)},
		{"POST /ui/consent", form, person(ui.Consent)},
		{"GET /ui/vend", none, person(ui.Wizard)},
		{"GET /ui/vend/tools", none, person(ui.PickTools)},
		{"GET /ui/vend/review", none, person(ui.Review)},
		{"GET /ui/endpoints", none, person(ui.Endpoints)},
		{"POST /ui/endpoints", form, person(ui.VendEndpoint)},
		{"GET /ui/endpoints/{slug}", none, person(ui.Endpoint)},
		{"POST /ui/endpoints/{slug}/rotate-key", form, person(ui.RotateKey)},
		{"POST /ui/endpoints/{slug}/revoke", form, person(ui.Revoke)},
		{"POST /ui/grants/{id}/disconnect", form, person(ui.Disconnect)},
		{"GET /ui/templates", none, person(ui.Templates)},
		{"POST /ui/templates", form, person(ui.SaveTemplate)},
		{"POST /ui/templates/{template}/delete", form, person(ui.DeleteTemplate)},
		{"GET /ui/queues", none, person(ui.Queues)},
		{"GET /ui/queues/{queue}", none, person(ui.OneQueue)},
		{"POST /ui/queues/{queue}", web.MaxTodoForm, person(ui.PushTodo)},
		{"POST /ui/queues/{queue}/needs", form, person(ui.SetNeeds)},
		{"POST /ui/queues/{queue}/ring", form, person(ui.TestRing)},
		{"POST /ui/queues/{queue}/retry", form, person(ui.ActOnMatching(queue.Retry))},
		{"POST /ui/queues/{queue}/release", form, person(ui.ActOnMatching(queue.Release))},
		{"POST /ui/queues/{queue}/delete", form, person(ui.ActOnMatching(queue.Delete))},
		{"GET /ui/todos/{id}", none, person(ui.Todo)},
		{"GET /ui/todos/{id}/payload", none, person(ui.Download(queue.PayloadPart))},
		{"GET /ui/todos/{id}/result", none, person(ui.Download(queue.ResultPart))},
		{"POST /ui/todos/{id}/retry", form, person(ui.ActOnTodo(queue.Retry))},
		{"POST /ui/todos/{id}/release", form, person(ui.ActOnTodo(queue.Release))},
		{"POST /ui/todos/{id}/decline", form, person(ui.DeclineTodo)},
		{"POST /ui/todos/{id}/delete", form, person(ui.ActOnTodo(queue.Delete))},
		{"GET /ui/webhooks", none, person(ui.WebhookList)},
		{"POST /ui/webhooks", form, person(ui.AddWebhook)},
		{"GET /ui/webhooks/{id}", none, person(ui.Webhook)},
		{"POST /ui/webhooks/{id}/filter", form, person(ui.FilterWebhook)},
		{"POST /ui/webhooks/{id}/rotate-secret", form, person(ui.RotateWebhook)},
		{"POST /ui/webhooks/{id}/delete", form, person(ui.DeleteWebhook)},
		{"GET /ui/upstreams", none, person(ui.UpstreamList)},
		{"GET /ui/upstreams/{name}/connect", none, person(ui.ConnectPage)},
		{"POST /ui/upstreams/{name}/connect", form, person(ui.Connect)},
		{"GET /ui/upstreams/{name}/callback", none, person(ui.Callback)},
		{"POST /ui/upstreams/{name}/disconnect", form, person(ui.DisconnectUpstream)},
		{"GET /ui/add-upstream", none, person(ui.EditUpstream)},
		{"POST /ui/add-upstream", form, person(ui.SaveUpstream)},
		{"GET /ui/upstreams/{name}", none, person(ui.EditUpstream)},
		{"POST /ui/upstreams/{name}", form, person(ui.SaveUpstream)},
		{"POST /ui/upstreams/{name}/policy", form, person(ui.SavePolicy)},
		{"POST /ui/upstreams/{name}/remove", form, person(ui.RemoveUpstream)},
		{"GET /ui/clients", none, person(ui.ClientList)},
		{"POST /ui/clients", form, person(ui.PreRegister)},
		{"POST /ui/clients/block", form, person(ui.BlockClient)},
		{"GET /ui/people", none, person(ui.PeopleList)},
		{"POST /ui/people/invite", form, person(ui.Invite)},
		{"POST /ui/people/withdraw", form, person(ui.WithdrawInvitation)},
		{"POST /ui/people/change", form, person(ui.ChangePerson)},
		{"POST /ui/people/hand-over", form, person(ui.HandOver)},
		{"GET /ui/audit", none, person(ui.Audit)},
		{"GET /ui/audit/export", none, person(ui.ExportAudit)},
		{"GET /ui/account", none, person(ui.Account)},
		{"POST /ui/account/password", form, person(ui.ChangePassword)},
		{"POST /ui/account/link", form, person(ui.BeginLinking)},
		{"POST /ui/account/unlink", form, person(ui.Unlink)},
		{"POST /ui/sessions/{id}/end", form, person(ui.EndSession)},
		{"GET /ui/settings", none, person(ui.Settings)},
		{"POST /ui/settings/keys", form, person(ui.CreateAPIKey)},
		{"POST /ui/settings/credentials/{id}/revoke", form, person(ui.RevokeCredential(view.Settings))},
		{"GET /ui/identities", none, person(ui.Identities)},
		{"POST /ui/identities", form, person(ui.LinkIdentity)},
		{"POST /ui/identities/credentials/{id}/revoke", form, person(ui.RevokeCredential(view.Identities))},

		{"/.well-known/", none, anyOrigin(http.MethodGet, http.NotFound)},
		{"/", form, public(ui.NotFound)},
	}
	routes = append(routes, a.discovery("")...)
	if a.Site.BasePath != "" {
		routes = append(routes, a.discovery(a.Site.BasePath)...)
	}
	return routes
}

// Patterns lists the routes of a server whose base URL has no path.
func Patterns() (patterns []string) {
	for _, r := range new(App).routes() {
		patterns = append(patterns, r.pattern)
	}
	return patterns
}

// discovery is the well-known documents. The standards put a base URL's path after the
// well-known name, and some clients put it before, so both are served.
func (a *App) discovery(inserted string) []route {
	routes := []route{
		{site.ServerMetadata + inserted, 0, anyOrigin(http.MethodGet, a.authz.Metadata)},
		{site.ServerMetadata + inserted + "/{$}", 0, anyOrigin(http.MethodGet, a.authz.Metadata)},
		{site.ResourceMetadata + inserted + site.APIPath, 0, anyOrigin(http.MethodGet, a.guard.APIMetadata)},
	}
	for _, prefix := range []string{site.MountPrefix, site.A2APrefix} {
		pattern, metadata := site.ResourceMetadata+inserted+prefix+"{slug}", anyOrigin(http.MethodGet, a.guard.EndpointMetadata(prefix))
		routes = append(routes, route{pattern, 0, metadata}, route{pattern + "/{$}", 0, metadata})
	}
	return routes
}

// clientDocument says who we are to the authorization server of an upstream.
func (a *App) clientDocument(w http.ResponseWriter, r *http.Request) {
	if name, err := text.Name("name", r.PathValue("name")); err == nil {
		gate.JSON(w, http.StatusOK, a.vault.Document(name))
	} else {
		http.NotFound(w, r)
	}
}
