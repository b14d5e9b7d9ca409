package vend

import "switchboard/internal/people"

// Verb is something that an endpoint may do to its queues.
type Verb string

// The verbs.
const (
	Read     Verb = "read"
	Claim    Verb = "claim"
	Complete Verb = "complete"
	Push     Verb = "push"
)

// VerbRule is one row of the verb table.
type VerbRule struct {
	Verb    Verb
	Summary string   // for the wizard
	Tools   []string // what it lists, and all that it lets through
	// Needs is a verb without which this one is useless. The two share a line on the consent page.
	Needs Verb
	// Scopes are what an API credential must hold to hand this verb to an endpoint.
	Scopes []people.Scope

	// The consent line is the verb's Action, its Object, and then the queues after Preposition.
	Action, Object, Preposition string
	// Implicit says that the line leaves out the queues when another line names them.
	Implicit bool
	Note     string
}

// Verbs is the one table behind the tool list, the guard, the wizard, the consent text and the docs.
var Verbs = []VerbRule{
	{
		Verb: Read, Summary: "list todos, and read their payloads and results",
		Tools:  []string{"list_todos", "get_todo", "get_payload"},
		Scopes: []people.Scope{people.TodosRead},
		Action: "read", Object: "todos", Preposition: "on",
	},
	{
		Verb: Claim, Summary: "take a todo under a lease, which shows its content",
		Tools:  []string{"claim", "claim_next", "heartbeat", "release", "get_payload"},
		Scopes: []people.Scope{people.TodosRead, people.TodosWrite},
		Action: "claim", Object: "under a lease", Preposition: "on", Implicit: true,
		Note: "claiming shows a todo's content",
	},
	{
		Verb: Complete, Summary: "finish or fail a todo that it has claimed",
		Tools: []string{"complete", "fail"}, Needs: Claim,
		Scopes: []people.Scope{people.TodosWrite},
		Action: "complete",
	},
	{
		Verb: Push, Summary: "add todos, and follow or cancel only those",
		Tools:  []string{"push_todo"},
		Scopes: []people.Scope{people.TodosWrite},
		Action: "add", Object: "todos", Preposition: "to",
		Note: "it can follow and cancel the todos that it adds, and read their results",
	},
}
