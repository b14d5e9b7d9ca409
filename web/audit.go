package web

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/a-h/templ"

	"switchboard/internal/audit"
	"switchboard/internal/paging"
	"switchboard/web/api"
	"switchboard/web/view"
)

func (v *Visit) auditFilter() audit.Filter {
	return audit.Filter{Owner: v.query("person"), Endpoint: v.query("endpoint"), ClientID: v.query("client"), Kind: v.query("kind")}
}

// Audit shows the person's entries, or everyone's to an admin.
func (c *Console) Audit(v *Visit) error {
	page, err := v.page()
	if err != nil {
		return err
	}
	entries, err := c.People.Trail(v.ctx(), v.by(), v.auditFilter(), page)
	v.r.Form = v.r.URL.Query()
	trail := func(f view.Form) templ.Component { return view.AuditPage(entries, f) }
	if err != nil {
		return v.reject(err, trail)
	}
	return v.show(trail(view.Form{Values: v.r.Form}))
}

const (
	exportBatch = 1000
	// exportPatience is how long the browser may take over one batch.
	exportPatience = time.Minute
)

// ExportAudit streams every entry that matches as JSON Lines, in the API's form.
func (c *Console) ExportAudit(v *Visit) error {
	lines := json.NewEncoder(v.w)
	for page := (paging.Request{Before: paging.First.Before, Limit: exportBatch}); page.Before != ""; {
		entries, err := c.People.Trail(v.ctx(), v.by(), v.auditFilter(), page)
		if err != nil && page.Before == paging.First.Before {
			return err
		}
		v.w.Header().Set("Content-Type", "application/jsonl")
		v.w.Header().Set("Content-Disposition", `attachment; filename="audit.jsonl"`)
		if err == nil {
			err = http.NewResponseController(v.w).SetWriteDeadline(time.Now().Add(exportPatience))
		}
		for i := 0; err == nil && i < len(entries.Items); i++ {
			err = lines.Encode(api.NewAuditEntry(entries.Items[i]))
		}
		if err != nil {
			panic(http.ErrAbortHandler) // a file that is cut short must not look whole
		}
		page.Before = entries.Next
	}
	return nil
}
