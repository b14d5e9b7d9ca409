// Command switchboard is the server and its command line.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"unicode/utf8"

	"github.com/alecthomas/kong"

	"switchboard/internal/app"
	"switchboard/internal/fault"
)

type commands struct {
	Serve   serveCommand   `cmd:"" group:"Server:" help:"Run the server."`
	Doctor  doctorCommand  `cmd:"" group:"Server:" help:"Check a deployment from outside, as a client would."`
	Admin   adminCommands  `cmd:"" group:"Server:" help:"Work on the database directly, for first set-up and recovery."`
	Version versionCommand `cmd:"" group:"Server:" help:"Print this program's version."`

	Login      loginCommand      `cmd:"" group:"Operator:" help:"Log in to a server through the browser."`
	Logout     logoutCommand     `cmd:"" group:"Operator:" help:"Revoke the login, and the endpoints that it vended."`
	Vend       vendCommand       `cmd:"" group:"Operator:" help:"Vend an endpoint."`
	Endpoints  endpointsCommand  `cmd:"" group:"Operator:" help:"List live endpoints."`
	VendAgain  vendAgainCommand  `cmd:"" group:"Operator:" help:"Vend the like of an endpoint that has ended."`
	Revoke     revokeCommand     `cmd:"" group:"Operator:" help:"End an endpoint, with its tokens and streams."`
	RotateKey  rotateKeyCommand  `cmd:"" group:"Operator:" help:"Replace an endpoint's key."`
	Grants     grantsCommand     `cmd:"" group:"Operator:" help:"List connected clients."`
	Disconnect disconnectCommand `cmd:"" group:"Operator:" help:"End one client's grant."`
	Upstream   upstreamCommands  `cmd:"" group:"Operator:" help:"List and configure the servers whose tools can be vended."`
	Pins       pinsCommand       `cmd:"" group:"Operator:" help:"List an endpoint's upstream tools, and how they have changed."`
	Audit      auditCommand      `cmd:"" group:"Operator:" help:"List the audit trail."`

	Queues  queuesCommand   `cmd:"" group:"Queues:" help:"List queues, with their counts."`
	Needs   needsCommand    `cmd:"" group:"Queues:" help:"Make a queue's todos wait until you have connected some upstreams."`
	Todo    todoCommands    `cmd:"" group:"Queues:" help:"Add, list, show, retry, release, resolve and delete todos."`
	Webhook webhookCommands `cmd:"" group:"Queues:" help:"Turn a sender's deliveries into todos."`
	Work    workCommand     `cmd:"" group:"Queues:" help:"Run a command on each todo of an endpoint."`
	Ring    ringCommand     `cmd:"" group:"Queues:" help:"Ring a queue's doorbell, and list who is listening."`

	Template templateCommands `cmd:"" group:"Team:" help:"One URL at which each person gets an endpoint of their own."`
	People   peopleCommands   `cmd:"" group:"Team:" help:"Invite, list, promote and disable people."`
	Account  accountCommands  `cmd:"" group:"Team:" help:"Your password and browser sessions."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := run(ctx, os.Args[1:]); err != nil {
		say("switchboard: error: %v", err)
		os.Exit(exitCode(err))
	}
}

func run(ctx context.Context, args []string) error {
	for i, arg := range args {
		if !utf8.ValidString(arg) { // kong would replace its odd bytes
			return fault.New(fault.Invalid, "argument %d is not UTF-8 text", i+1)
		}
	}
	command, err := kong.Must(&commands{},
		kong.Name("switchboard"),
		kong.Description("Give an AI agent a URL that can do exactly what you chose, and take it back in one act."),
		kong.DefaultEnvars("SWITCHBOARD"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindTo(ctx, (*context.Context)(nil)),
	).Parse(args)
	if err != nil {
		return err
	}
	return command.Run()
}

type versionCommand struct{}

func (versionCommand) Run() error {
	_, err := fmt.Println("switchboard", app.Version)
	return err
}
