package main

import (
	"context"
	"fmt"
	"time"

	"switchboard/internal/app"
	"switchboard/internal/notice"
	"switchboard/internal/people"
	"switchboard/internal/text"
	"switchboard/store"
)

type adminCommands struct {
	app.Data
	AddUser       addUserCommand       `cmd:"" help:"Create a person."`
	ResetPassword resetPasswordCommand `cmd:"" help:"Set a person's password, end their browser sessions, and unlink their single sign-on."`
	CreateKey     createKeyCommand     `cmd:"" help:"Create a personal API key, and print only the key."`
	LinkIdentity  linkIdentityCommand  `cmd:"" help:"Let a subject of a trusted issuer act for a person on the operator API."`
	Backup        backupCommand        `cmd:"" help:"Copy the database into a file, while the server runs."`
	CopyTo        copyToCommand        `cmd:"" help:"Move the database to PostgreSQL, and verify it."`
	NotifySecret  notifySecretCommand  `cmd:"" help:"Print the secret that signs notices, unless --notify-secret gives one."`
}

// withPeople runs an act on a database that is there already, whether or not a server is running on it.
func (c *adminCommands) withPeople(ctx context.Context, act func(*people.Service) error) error {
	return c.WithExisting(ctx, func(s *store.Store) error {
		if err := s.Migrate(ctx); err != nil {
			return err
		}
		return act(people.NewService(s))
	})
}

type credentials struct {
	Email string `arg:"" help:"The person's email."`
	passwordInput
}

type addUserCommand struct {
	credentials
	Admin bool `env:"-" help:"Make them an admin."`
}

func (c *addUserCommand) Run(ctx context.Context, admin *adminCommands) error {
	password, err := c.password(ctx, "password")
	if err != nil {
		return err
	}
	return admin.WithStore(ctx, func(s *store.Store) error {
		p, err := people.NewService(s).Add(ctx, c.Email, password, c.Admin)
		if err == nil {
			say("added %s to the database in %s", p.Email, admin.Where())
		}
		return err
	})
}

type resetPasswordCommand struct{ credentials }

func (c *resetPasswordCommand) Run(ctx context.Context, admin *adminCommands) error {
	password, err := c.password(ctx, "password")
	if err != nil {
		return err
	}
	return admin.withPeople(ctx, func(s *people.Service) error {
		return report(s.ResetPassword(ctx, c.Email, password), "the password is set in "+admin.Where()+"; their browser sessions have ended, and any single sign-on is unlinked")
	})
}

type createKeyCommand struct {
	Email string   `arg:"" help:"The person's email."`
	Scope []string `env:"-" help:"Only these scopes. Default: all that the person may hold."`
	Name  string   `env:"-" default:"admin command" help:"What the key is for."`
	TTL   string   `env:"-" name:"ttl" default:"90d" help:"How long it lasts, or until-revoked."`
}

func (c *createKeyCommand) Run(ctx context.Context, admin *adminCommands) error {
	return admin.withPeople(ctx, func(s *people.Service) error {
		by, err := s.ActAs(ctx, c.Email)
		if err != nil {
			return err
		}
		if c.Scope == nil {
			c.Scope = []string{text.Join(by.Scopes, ",")}
		}
		key, err := s.CreateAPIKey(ctx, by, people.KeyRequest{Name: c.Name, Scopes: c.Scope, TTL: c.TTL})
		if err == nil {
			_, err = fmt.Println(key)
		}
		return err
	})
}

type linkIdentityCommand struct {
	Email   string   `arg:"" help:"The accountable person's email."`
	Issuer  string   `env:"-" required:"" help:"The issuer, exactly as --trust-issuer has it."`
	Subject string   `env:"-" required:"" help:"The sub claim of its tokens, exactly."`
	Scope   []string `env:"-" required:"" help:"What it may do."`
}

func (c *linkIdentityCommand) Run(ctx context.Context, admin *adminCommands) error {
	return admin.withPeople(ctx, func(s *people.Service) error {
		err := s.LinkIdentity(ctx, people.Shell, people.LinkRequest{Issuer: c.Issuer, Subject: c.Subject, Email: c.Email, Scopes: c.Scope})
		return report(err, "linked")
	})
}

type notifySecretCommand struct{}

func (notifySecretCommand) Run(ctx context.Context, admin *adminCommands) error {
	return admin.WithExisting(ctx, func(s *store.Store) error {
		key, err := admin.MasterKey(ctx, s)
		if err == nil {
			_, err = fmt.Println(notice.Secret(key))
		}
		return err
	})
}

type backupCommand struct {
	File string `arg:"" type:"path" help:"A new file."`
}

func (c *backupCommand) Run(ctx context.Context, admin *adminCommands) error {
	return report(admin.Data.Backup(ctx, c.File), "backed up the database in "+admin.Where()+" to "+c.File+"; the copy is not encrypted, and restoring it also takes the master key")
}

type copyToCommand struct {
	URL string `arg:"" help:"The postgres:// URL of an empty database. PGPASSWORD can give its password."`
}

func (c *copyToCommand) Run(ctx context.Context, admin *adminCommands) error {
	said := time.Now()
	err := admin.Data.CopyTo(ctx, c.URL, func(table string, rows int, verified bool) {
		if verified {
			say("%s: %s, verified", table, text.Count(rows, "row"))
		} else if time.Since(said) > 2*time.Second {
			say("%s: %s so far", table, text.Count(rows, "row"))
			said = time.Now()
		}
	})
	return report(err, "copied. start each server with --database-url, and with SWITCHBOARD_SECRET_KEY set to the master key that this folder had")
}
