package people

import (
	"slices"
	"strings"

	"switchboard/internal/audit"
	"switchboard/internal/fault"
	"switchboard/internal/text"
)

// Scope is a permission of an API credential. None implies another.
type Scope string

// The scopes.
const (
	EndpointsRead  Scope = "endpoints:read"
	EndpointsWrite Scope = "endpoints:write"
	TodosRead      Scope = "todos:read"
	TodosWrite     Scope = "todos:write"
	UpstreamsUse   Scope = "upstreams:use"
	AuditRead      Scope = "audit:read"
	Admin          Scope = "admin"
)

// AllScopes lists every scope, in the order in which they are shown.
var AllScopes = []Scope{EndpointsRead, EndpointsWrite, TodosRead, TodosWrite, UpstreamsUse, AuditRead, Admin}

var meanings = map[Scope]string{
	EndpointsRead:  "see your endpoints, their connected clients and your templates",
	EndpointsWrite: "vend and revoke your endpoints and webhooks, rotate their secrets, disconnect their clients and end your browser sessions",
	TodosRead:      "read your queues and todos, and list your webhooks",
	TodosWrite:     "add, retry, release and delete your todos",
	UpstreamsUse:   "see the upstreams that you may use, disconnect them, and put their tools in the endpoints that it vends",
	AuditRead:      "read your audit trail, and list your browser sessions",
	Admin:          "manage people, templates and upstreams, and extend the endpoint and audit scopes from yours to everyone's",
}

// Meaning says what the scope allows, in the words of the consent page.
func (s Scope) Meaning() string { return meanings[s] }

// ParseScopes reads scopes that are parted by commas or spaces.
func ParseScopes(items []string) ([]Scope, error) {
	names, err := text.List("scopes", 4*len(AllScopes), strings.Fields(strings.Join(items, " ")))
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if !slices.Contains(AllScopes, Scope(name)) {
			return nil, fault.Field("scopes", "%q is not a scope; choose from %s", text.Clip(name, 40), text.Join(AllScopes, ", "))
		}
	}
	return InOrder(names), nil
}

// InOrder returns the scopes among the names, each once, in the order of AllScopes.
func InOrder[S ~string](names []S) []Scope {
	return slices.DeleteFunc(slices.Clone(AllScopes), func(s Scope) bool { return !slices.Contains(names, S(s)) })
}

// Within returns those of the scopes that the person may hold.
func (p Person) Within(scopes []Scope) []Scope {
	return slices.DeleteFunc(slices.Clone(scopes), func(s Scope) bool { return s == Admin && !p.Admin })
}

// Actor is a person who acts through one credential.
type Actor struct {
	Person       Person
	Scopes       []Scope
	Via          string // the credential, as the audit trail names it; empty for a browser session
	CredentialID string // empty unless it is an API credential
	SessionID    string // empty unless it is a browser session
}

// Shell is whoever runs an admin command. They have the database, so they may do what an admin may.
var Shell = Actor{Scopes: []Scope{Admin}, Via: audit.ByShell}

// Acting returns the person as an actor with the scopes, less any that they may no longer hold.
func (p Person) Acting(scopes []Scope, via, credentialID string) Actor {
	return Actor{Person: p, Scopes: p.Within(scopes), Via: via, CredentialID: credentialID}
}

// String names the actor in the audit trail.
func (a Actor) String() string {
	if a.Via == "" || a.Person.Email == "" {
		return a.Person.Email + a.Via
	}
	return a.Person.Email + " via " + a.Via
}

// Admin reports whether the actor reaches other people's endpoints.
func (a Actor) Admin() bool { return slices.Contains(a.Scopes, Admin) }

// ScopeError refuses an act. It names every scope that the act needs, not only the missing
// ones, so that a client which asks again for exactly these succeeds.
type ScopeError struct{ Needs []Scope }

func (e *ScopeError) Error() string { return e.Unwrap().Error() }

// Unwrap gives the refusal as a fault.
func (e *ScopeError) Unwrap() error {
	return fault.New(fault.Forbidden, "this needs a credential with the scopes %s", text.Join(e.Needs, ", "))
}

// Require returns a ScopeError unless the actor holds all the scopes.
func (a Actor) Require(scopes ...Scope) error {
	if slices.ContainsFunc(scopes, func(s Scope) bool { return !slices.Contains(a.Scopes, s) }) {
		return &ScopeError{Needs: scopes}
	}
	return nil
}
