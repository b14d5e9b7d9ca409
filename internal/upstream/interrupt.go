package upstream

import "switchboard/internal/fault"

// Reason is why a person must connect an upstream.
type Reason string

// The reasons.
const (
	Missing           Reason = "missing"
	Expired           Reason = "expired"
	InsufficientScope Reason = "insufficient_scope"
)

var reasonWords = map[Reason]string{
	Missing:           "is not connected",
	Expired:           "no longer accepts its credential",
	InsufficientScope: "needs more access than it was given",
}

// Words completes a sentence that starts with the upstream's name.
func (r Reason) Words() string { return reasonWords[r] }

// Interrupt stops an act until a person has connected an upstream. It holds no credential, and
// its link opens only for that person, once they have signed in.
type Interrupt struct {
	Provider   string   `json:"provider"`
	Scopes     []string `json:"scopes" nullable:"false"`
	Reason     Reason   `json:"reason" enum:"missing,expired,insufficient_scope"`
	ConnectURL string   `json:"connectUrl"`
}

func (i *Interrupt) Error() string { return i.Unwrap().Error() }

// Unwrap gives the interrupt as a fault.
func (i *Interrupt) Unwrap() error {
	return fault.New(fault.Conflict, "%s %s. Authorization is required out of band: the owner must open %s in a browser and connect it. Then try again.",
		i.Provider, i.Reason.Words(), i.ConnectURL)
}
