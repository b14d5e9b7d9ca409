package main

import (
	"context"
	"net/http"
	"strconv"

	"switchboard/internal/operator"
	"switchboard/internal/team"
	"switchboard/web/api"
)

type peopleCommands struct {
	List        listPeopleCommand  `cmd:"" help:"List people."`
	Invite      inviteCommand      `cmd:"" help:"Print a one-time link that creates an account."`
	Invitations invitationsCommand `cmd:"" help:"List open invitations."`
	Withdraw    withdrawCommand    `cmd:"" help:"Void an invitation."`
	Role        roleCommand        `cmd:"" help:"Make someone an admin or a member."`
	Disable     disableCommand     `cmd:"" help:"Revoke all of someone's access at once. Their todos stay."`
	Enable      enableCommand      `cmd:"" help:"Let a disabled person sign in again."`
	HandOver    handOverCommand    `cmd:"" help:"Give a disabled person's queues to someone else."`
}

func (*peopleCommands) Help() string {
	return examples("switchboard people invite new@example.com", "switchboard people role new@example.com admin",
		"switchboard people disable old@example.com", "switchboard people hand-over old@example.com new@example.com")
}

func role(admin bool) string {
	if admin {
		return "admin"
	}
	return "member"
}

type listPeopleCommand struct{ remote }

func (c *listPeopleCommand) Run(ctx context.Context) error {
	return c.call(ctx, func(client *operator.Client) error {
		return showList(c.output, operator.List[api.Person](ctx, client, "/people", nil), 0, "EMAIL ROLE ENDPOINTS QUEUES DISABLED", func(p api.Person) []string {
			disabled := ""
			if p.DisabledAt != nil {
				disabled = ago(p.DisabledAt)
			}
			return []string{p.Email, role(p.Admin), strconv.Itoa(p.Endpoints), strconv.Itoa(p.Queues), disabled}
		})
	})
}

type onePerson struct {
	Email string `arg:"" help:"The person's email."`
	remote
}

func (c onePerson) change(ctx context.Context, change team.Change, done string) error {
	return c.callOn(ctx, "/people", "email", c.Email, func(client *operator.Client, path string) error {
		_, err := operator.Send[struct{}](ctx, client, http.MethodPatch, path, change)
		return report(err, done)
	})
}

type inviteCommand struct {
	onePerson
	Admin bool `env:"-" help:"As an admin."`
}

func (c *inviteCommand) Run(ctx context.Context) error {
	return c.call(ctx, func(client *operator.Client) error {
		i, err := operator.Send[api.Invitation](ctx, client, http.MethodPost, "/invitations", api.NewInvitation{Email: c.Email, Admin: c.Admin})
		if err != nil {
			return err
		}
		say("send this link to %s; it works once, and ends %s", i.Email, ends(&i.ExpiresAt))
		return show(c.output, i, []string{i.URL})
	})
}

type invitationsCommand struct{ remote }

func (c *invitationsCommand) Run(ctx context.Context) error {
	return c.call(ctx, func(client *operator.Client) error {
		return showList(c.output, operator.List[api.Invitation](ctx, client, "/invitations", nil), 0, "EMAIL ROLE INVITED-BY ENDS", func(i api.Invitation) []string {
			return []string{i.Email, role(i.Admin), i.InvitedBy, ends(&i.ExpiresAt)}
		})
	})
}

type withdrawCommand struct{ onePerson }

func (c *withdrawCommand) Run(ctx context.Context) error {
	return c.callOn(ctx, "/invitations", "email", c.Email, deleting(ctx, "", "withdrawn"))
}

type roleCommand struct {
	onePerson
	Role string `arg:"" enum:"admin,member" help:"admin or member."`
}

func (c *roleCommand) Run(ctx context.Context) error {
	return c.change(ctx, team.Change{Admin: new(c.Role == "admin")}, "their role is "+c.Role)
}

type disableCommand struct{ onePerson }

func (c *disableCommand) Run(ctx context.Context) error {
	return c.change(ctx, team.Change{Disabled: new(true)}, "disabled; their endpoints, credentials and sessions have ended")
}

type enableCommand struct{ onePerson }

func (c *enableCommand) Run(ctx context.Context) error {
	return c.change(ctx, team.Change{Disabled: new(false)}, "enabled; they can sign in again")
}

type handOverCommand struct {
	onePerson
	To string `arg:"" help:"The new owner's email."`
}

func (c *handOverCommand) Run(ctx context.Context) error {
	return c.callOn(ctx, "/people", "email", c.Email, func(client *operator.Client, path string) error {
		handed, err := operator.Send[api.HandedOver](ctx, client, http.MethodPost, path+"/hand-over", api.HandOver{To: c.To})
		if err != nil {
			return err
		}
		say("their webhooks go along, and %s may know the secrets: the new owner should rotate them", c.Email)
		rows := [][]string{{"QUEUE", "NOW"}}
		for _, q := range handed.Queues {
			rows = append(rows, []string{q.From, q.To})
		}
		return show(c.output, handed.Queues, rows...)
	})
}
