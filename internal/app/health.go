package app

import (
	"io"
	"net/http"

	"switchboard/internal/fault"
)

// alive answers while the process does. Restarting it would not bring a database back.
func alive(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, "ok\n") // a caller that has gone needs no answer
}

// ready answers while requests can be served.
func (a *App) ready(w http.ResponseWriter, r *http.Request) {
	if err := a.store.Ping(r.Context()); err != nil {
		f := fault.Public(r.Context(), err)
		f.SetRetryAfter(w.Header())
		http.Error(w, f.Message, f.Code.Status())
		return
	}
	alive(w, r)
}
