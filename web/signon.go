package web

import (
	"switchboard/internal/fault"
	"switchboard/internal/oidc"
	"switchboard/internal/secret"
	"switchboard/internal/trip"
	"switchboard/web/view"
)

const (
	browserCookie = "_browser"
	// maxNext bounds what a stranger can make us store. It is several times the longest real authorize request.
	maxNext = 32 << 10
)

// BeginSignOn sends a person to the provider, to sign in or to take up an invitation.
func (c *Console) BeginSignOn(v *Visit) error {
	errand := oidc.Errand{Next: safeNext(v.field("next")), Invitation: v.field("token")}
	if len(errand.Next)+len(errand.Invitation) > maxNext {
		return fault.New(fault.TooLarge, "the link that led here is too long; start again from the app")
	}
	return c.leaveForProvider(v, errand)
}

// BeginLinking sends a signed-in person to the provider, to link their account there to this one.
func (c *Console) BeginLinking(v *Visit) error {
	return c.leaveForProvider(v, oidc.Errand{SessionID: v.session.ID})
}

// Unlink keeps the provider's account from signing in as the person.
func (c *Console) Unlink(v *Visit) error {
	if err := c.People.UnlinkSignOn(v.ctx(), v.session); err != nil {
		return err
	}
	return v.done(view.Account, view.Flash{Notice: "unlinked · your other sessions have ended"})
}

func (c *Console) leaveForProvider(v *Visit, errand oidc.Errand) error {
	if c.SignOn == nil {
		return c.NotFound(v)
	}
	// The secret is kept if there is one, so that two tabs can sign in at once.
	cookie := v.open(browserCookie)
	browser, ok := cookie.Values["secret"].(string)
	if !ok {
		browser = secret.Random(32)
	}
	location, err := c.SignOn.Begin(v.ctx(), browser, errand)
	if err != nil {
		return err
	}
	cookie.Values["secret"], cookie.Options.MaxAge = browser, int(trip.Lifetime.Seconds())
	if err := cookie.Save(v.r, v.w); err != nil {
		return err
	}
	return v.leave(location)
}

// FinishSignOn takes the provider's answer, and goes on with what the person was doing.
func (c *Console) FinishSignOn(v *Visit) error {
	if c.SignOn == nil {
		return c.NotFound(v)
	}
	browser, _ := v.open(browserCookie).Values["secret"].(string)
	account, errand, err := c.SignOn.Finish(v.ctx(), browser, v.r.URL.Query())
	if err == nil && errand.SessionID != "" {
		return c.finishLinking(v, account, errand)
	}
	var token string
	if err == nil {
		token, err = c.People.SignOn(v.ctx(), account, errand.Invitation, v.origin())
	}
	if err != nil && errand.Next != "" && errand.Invitation == "" {
		v.r.Form = map[string][]string{"next": {errand.Next}} // so that trying another way keeps it
		letFormLeave(v.w.Header())
		return v.reject(err, view.LoginPage)
	} else if err != nil {
		return err
	}
	return v.enter(token, errand.Next)
}

func (c *Console) finishLinking(v *Visit, account oidc.Account, errand oidc.Errand) error {
	if errand.SessionID != v.session.ID {
		return fault.New(fault.Forbidden, "the person who began this is no longer signed in here, so nothing was linked")
	}
	if err := c.People.LinkSignOn(v.ctx(), v.by(), account); err != nil {
		return err
	}
	return v.done(view.Account, view.Flash{Notice: "linked · that account now signs in as you · your other sessions have ended"})
}
