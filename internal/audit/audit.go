// Package audit describes the trail of security-relevant acts. The store writes each entry in
// the transaction of its act, and keeps it after the endpoint is gone.
package audit

import "time"

// Kind says what happened.
type Kind string

// The kinds of entry.
const (
	PersonAdded         Kind = "person.added"
	PasswordReset       Kind = "person.password_reset"
	PersonInvited       Kind = "person.invited"
	InvitationWithdrawn Kind = "person.invitation_withdrawn"
	RoleChanged         Kind = "person.role_changed"
	PersonDisabled      Kind = "person.disabled"
	PersonEnabled       Kind = "person.enabled"
	PasswordChanged     Kind = "person.password_changed"
	SignOnLinked        Kind = "person.sign_on_linked"
	SignOnUnlinked      Kind = "person.sign_on_unlinked"
	QueueHandedOver     Kind = "queue.handed_over"
	QueueChanged        Kind = "queue.changed"
	QueueSuspended      Kind = "queue.suspended"
	QueueResumed        Kind = "queue.resumed"
	TodoFailed          Kind = "todo.failed"
	TodosDeleted        Kind = "todo.deleted"
	WebhookAdded        Kind = "webhook.added"
	WebhookChanged      Kind = "webhook.changed"
	WebhookRotated      Kind = "webhook.secret_rotated"
	WebhookDeleted      Kind = "webhook.deleted"
	TemplateSaved       Kind = "template.saved"
	TemplateDeleted     Kind = "template.deleted"
	SignedIn            Kind = "session.started"
	SignedOut           Kind = "session.ended"
	SignInRefused       Kind = "session.refused"
	CredentialCreated   Kind = "api_credential.created"
	CredentialRevoked   Kind = "api_credential.revoked"
	EndpointVended      Kind = "endpoint.vended"
	EndpointRevoked     Kind = "endpoint.revoked"
	EndpointExpiring    Kind = "endpoint.expiring"
	EndpointExpired     Kind = "endpoint.expired"
	KeyRotated          Kind = "endpoint.key_rotated"
	KeyRevoked          Kind = "endpoint.key_revoked"
	ClientRegistered    Kind = "client.registered"
	ClientBlocked       Kind = "client.blocked"
	ClientUnblocked     Kind = "client.unblocked"
	GrantApproved       Kind = "grant.approved"
	GrantDenied         Kind = "grant.denied"
	GrantEnded          Kind = "grant.ended"
	CodeReplayed        Kind = "grant.code_replayed"
	RefreshReused       Kind = "grant.refresh_reused"
	TokenIssued         Kind = "token.issued"
	TokenRefreshed      Kind = "token.refreshed"
	RequestRefused      Kind = "request.refused"
	UpstreamAdded       Kind = "upstream.added"
	UpstreamChanged     Kind = "upstream.changed"
	UpstreamRemoved     Kind = "upstream.removed"
	UpstreamCalled      Kind = "upstream.called"
	ToolChanged         Kind = "upstream.tool_changed"
	ToolWithheld        Kind = "upstream.tool_withheld"
	Connected           Kind = "connector.authorized"
	ConnectRefused      Kind = "connector.refused"
	Disconnected        Kind = "connector.disconnected"
	AuthRefused         Kind = "connector.auth_refused"
	AuthExpired         Kind = "connector.auth_expired"
)

// Noticed lists the kinds that are also posted to the notify URL.
var Noticed = []Kind{EndpointExpiring, CodeReplayed, RefreshReused, ToolWithheld, AuthRefused, AuthExpired, TodoFailed}

// The actors that are not a person.
const (
	ByClient = "client"
	ByServer = "server"
	ByShell  = "admin command"
)

// Entry is one line of the trail. It never holds a secret, a todo's content, or a call's arguments or result.
type Entry struct {
	ID       string
	At       time.Time
	Kind     Kind
	PersonID string // whose trail it is on; empty if it concerns no one person
	Owner    string // that person's email, when the entry is read
	Actor    string
	Endpoint string // a slug
	ClientID string
	Detail   string

	// What an outsider can cause at will is written once an hour, and counted after that.
	Count  int
	LastAt time.Time
}
