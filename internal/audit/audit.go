// Package audit describes the trail of security-relevant acts. The store writes each entry in
// the transaction of its act, and keeps it after the endpoint is gone.
package audit

import "time"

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
