package web

import (
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/a-h/templ"

	"switchboard/internal/fault"
	"switchboard/internal/text"
	"switchboard/internal/upstream"
	"switchboard/vend"
	"switchboard/web/view"
)

// The wizard keeps its answers in the query, so both its own Back and the browser's keep them,
// and a link can prefill it.

func vendRequest(form url.Values) vend.Request {
	r := vend.Request{
		Name: form.Get("name"), Queues: form["queues"], Verbs: form["verbs"], TTL: lifetime(form), Key: form.Get("credential") == "key",
		Selection: upstream.Selection{Tools: form["tools"], ReadOnly: form["read_only"]}, Reviewed: form.Get("reviewed"),
	}
	for _, name := range form["upstreams"] {
		for prefix := range strings.FieldsSeq(strings.ReplaceAll(form.Get(view.PathsField(name)), ",", " ")) {
			r.Paths = append(r.Paths, name+":"+prefix)
		}
	}
	return r
}

func lifetime(form url.Values) string {
	if ttl := form.Get("ttl"); ttl != view.CustomTTL && ttl != "" {
		return ttl
	}
	return form.Get("custom_ttl")
}

func (c *Console) wizardPage(v *Visit) (formPage, error) {
	usable, err := c.Upstreams.Usable(v.ctx(), v.by().Person)
	return func(form view.Form) templ.Component { return view.WizardPage(usable, form) }, err
}

// Wizard asks what the endpoint may do.
func (c *Console) Wizard(v *Visit) error { return v.showAnswers(c.wizardPage) }

func (v *Visit) showAnswers(load func(*Visit) (formPage, error)) error {
	page, err := load(v)
	if err != nil {
		return err
	}
	return v.show(page(view.Form{Values: v.r.URL.Query()}))
}

// toolsPage asks the chosen upstreams side by side, so that one which is slow or down spoils only its own part.
func (c *Console) toolsPage(v *Visit) (formPage, error) {
	usable, err := c.Upstreams.Usable(v.ctx(), v.by().Person)
	usable = slices.DeleteFunc(usable, func(u upstream.Upstream) bool { return !slices.Contains(v.r.Form["upstreams"], u.Name) })
	shelves := make([]view.Shelf, len(usable))
	var asking sync.WaitGroup
	for i, u := range usable {
		asking.Go(func() {
			pins, err := c.Relay.Catalog(v.ctx(), v.by().Person, u)
			shelves[i] = view.Shelf{Upstream: u, Pins: pins}
			if interrupt, ok := errors.AsType[*upstream.Interrupt](err); ok {
				shelves[i].Lacks = interrupt.Reason
			} else if err != nil {
				shelves[i].Fault = fault.Public(v.ctx(), err)
			}
		})
	}
	asking.Wait()
	if err == nil {
		err = c.keepPins(v, shelves)
	}
	return func(form view.Form) templ.Component { return view.ToolsPage(shelves, form) }, err
}

// PickTools asks which tools of the chosen upstreams, if any were chosen.
func (c *Console) PickTools(v *Visit) error {
	v.r.Form = v.r.URL.Query()
	if name := v.r.Form.Get("connect"); name != "" {
		v.r.Form.Del("connect")
		return v.redirect(view.Connect(name, view.PickTools+"?"+v.r.Form.Encode()))
	}
	if !v.r.Form.Has("upstreams") {
		maps.DeleteFunc(v.r.Form, func(name string, _ []string) bool { return view.IsToolField(name) })
		return v.redirect(view.Review + "?" + v.r.Form.Encode())
	}
	_, err := vendRequest(v.r.Form).Draft(true)
	if v.r.Form.Has("template") {
		_, err = templateRequest(v.r.Form).Draft(true)
	}
	if err != nil {
		return v.rejectOn(err, c.wizardPage)
	}
	return v.showAnswers(c.toolsPage)
}

// Review shows the answers in the words that consent will use.
func (c *Console) Review(v *Visit) error {
	v.r.Form = v.r.URL.Query()
	req := vendRequest(v.r.Form)
	if v.r.Form.Has("upstreams") && text.Blank(req.Tools, req.ReadOnly) {
		return v.rejectOn(fault.Field("tools", "choose at least one tool, or go back and leave the upstreams out"), c.toolsPage)
	}
	var plan vend.TemplatePlan
	var err error
	if v.r.Form.Has("template") {
		plan, err = c.Vend.PlanTemplate(v.ctx(), v.by(), templateRequest(v.r.Form))
	} else {
		plan.Plan, err = c.Vend.Plan(v.ctx(), v.by(), req)
	}
	if err != nil {
		return c.rejectAnswers(v, err)
	}
	return v.show(view.ReviewPage(plan, v.r.Form))
}

// rejectAnswers goes back to the step that is at fault.
func (c *Console) rejectAnswers(v *Visit, err error) error {
	if f, ok := errors.AsType[*fault.Error](err); ok && v.r.Form.Has("upstreams") && (f.Field == "" || view.IsToolField(f.Field)) {
		return v.rejectOn(err, c.toolsPage)
	}
	return v.rejectOn(err, c.wizardPage)
}

// VendEndpoint makes the endpoint, and leads to the page that shows its key once.
func (c *Console) VendEndpoint(v *Visit) error {
	e, key, err := c.Vend.Vend(v.ctx(), v.by(), vendRequest(v.r.PostForm))
	if err != nil {
		return c.rejectAnswers(v, err)
	}
	return v.done(view.Endpoint(e.Slug), view.Flash{Notice: "vended · now connect a client to it", Secret: key})
}
