package audit

import (
	"slices"
	"strings"

	"switchboard/internal/fault"
	"switchboard/internal/text"
)

// Kind says what happened.
type Kind string

// The kinds of entry.
var (
	PersonAdded         = known("person.added")
	PasswordReset       = known("person.password_reset")
	PersonInvited       = known("person.invited")
	InvitationWithdrawn = known("person.invitation_withdrawn")
	RoleChanged         = known("person.role_changed")
	PersonDisabled      = known("person.disabled")
	PersonEnabled       = known("person.enabled")
	PasswordChanged     = known("person.password_changed")
	SignOnLinked        = known("person.sign_on_linked")
	SignOnUnlinked      = known("person.sign_on_unlinked")
	QueueHandedOver     = known("queue.handed_over")
	QueueChanged        = known("queue.changed")
	QueueSuspended      = known("queue.suspended")
	QueueResumed        = known("queue.resumed")
	TodoFailed          = known("todo.failed")
	TodosDeleted        = known("todo.deleted")
	WebhookAdded        = known("webhook.added")
	WebhookChanged      = known("webhook.changed")
	WebhookRotated      = known("webhook.secret_rotated")
	WebhookDeleted      = known("webhook.deleted")
	TemplateSaved       = known("template.saved")
	TemplateDeleted     = known("template.deleted")
	SignedIn            = known("session.started")
	SignedOut           = known("session.ended")
	SignInRefused       = known("session.refused")
	CredentialCreated   = known("api_credential.created")
	CredentialRevoked   = known("api_credential.revoked")
	EndpointVended      = known("endpoint.vended")
	EndpointRevoked     = known("endpoint.revoked")
	EndpointExpiring    = known("endpoint.expiring")
	EndpointExpired     = known("endpoint.expired")
	KeyRotated          = known("endpoint.key_rotated")
	KeyRevoked          = known("endpoint.key_revoked")
	ClientRegistered    = known("client.registered")
	ClientBlocked       = known("client.blocked")
	ClientUnblocked     = known("client.unblocked")
	GrantApproved       = known("grant.approved")
	GrantDenied         = known("grant.denied")
	GrantEnded          = known("grant.ended")
	CodeReplayed        = known("grant.code_replayed")
	RefreshReused       = known("grant.refresh_reused")
	TokenIssued         = known("token.issued")
	TokenRefreshed      = known("token.refreshed")
	RequestRefused      = known("request.refused")
	UpstreamAdded       = known("upstream.added")
	UpstreamChanged     = known("upstream.changed")
	UpstreamRemoved     = known("upstream.removed")
	UpstreamCalled      = known("upstream.called")
	ToolChanged         = known("upstream.tool_changed")
	ToolWithheld        = known("upstream.tool_withheld")
	Connected           = known("connector.authorized")
	ConnectRefused      = known("connector.refused")
	Disconnected        = known("connector.disconnected")
	AuthRefused         = known("connector.auth_refused")
	AuthExpired         = known("connector.auth_expired")
)

// Noticed lists the kinds that are also posted to the notify URL.
var Noticed = []Kind{EndpointExpiring, CodeReplayed, RefreshReused, ToolWithheld, AuthRefused, AuthExpired, TodoFailed}

var kinds []Kind

func known(k Kind) Kind {
	kinds = append(kinds, k)
	return k
}

// ParseKind reads a filter's kind or family. One that no entry can have would pass for a quiet trail, so it is refused.
func ParseKind(typed string) (string, error) {
	wanted := strings.TrimSuffix(text.Fold(typed), ".*")
	var families, nearby []string
	for _, k := range kinds {
		family, _, _ := strings.Cut(string(k), ".")
		if wanted == "" || wanted == family || wanted == string(k) {
			return wanted, nil
		}
		if families = append(families, family); strings.HasPrefix(wanted, family+".") {
			nearby = append(nearby, string(k))
		}
	}
	if nearby != nil {
		return "", fault.Field("kind", "is unknown; that family has %s", strings.Join(nearby, ", "))
	}
	slices.Sort(families)
	return "", fault.Field("kind", "give one such as endpoint.revoked, or a family: %s", strings.Join(slices.Compact(families), ", "))
}
