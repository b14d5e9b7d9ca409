package api

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"switchboard/internal/fault"
	"switchboard/internal/metrics"
	"switchboard/internal/queue"
	"switchboard/internal/site"
	"switchboard/internal/text"
	"switchboard/internal/upstream"
)

// Problem is every error of the API, in the format of RFC 9457.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Code   string `json:"code" doc:"Stable, for programs."`
	Detail string `json:"detail" doc:"The cause and the fix, for people."`
	Field  string `json:"field,omitempty" doc:"The input at fault, if it is a single one."`

	Provider   string          `json:"provider,omitempty" doc:"With credential_required: the upstream to connect."`
	Scopes     []string        `json:"scopes,omitzero" doc:"With credential_required: what connecting will ask for."`
	Reason     upstream.Reason `json:"reason,omitempty" enum:"missing,expired,insufficient_scope"`
	ConnectURL string          `json:"connectUrl,omitempty" doc:"With credential_required: the page on which the caller connects it."`

	Revokes     []upstream.Excess `json:"revokes,omitempty" doc:"With confirmation_required: the endpoints that the change would revoke."`
	Disconnects []string          `json:"disconnects,omitempty" doc:"With confirmation_required: the people whose own credential it would delete."`
	Confirm     string            `json:"confirm,omitempty" doc:"With confirmation_required: repeat the request with this as confirm."`
}

// NoOperation tells a wrong URL from a missing object, which a script may take for one that is gone.
const NoOperation = "no_such_operation"

// The codes of a 409 that the caller can get past.
const (
	CredentialRequired   = "credential_required"
	ConfirmationRequired = "confirmation_required"
)

const problemType = "application/problem+json"

func (p *Problem) Error() string { return p.Detail }

// GetStatus implements huma.StatusError.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType implements huma.ContentTypeFilter.
func (*Problem) ContentType(string) string { return problemType }

func (p *Problem) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // a caller that has gone needs no answer
}

func newProblem(status int, code, field, detail string) *Problem {
	return counted(&Problem{Status: status, Code: code, Field: field, Detail: detail})
}

func counted(p *Problem) *Problem {
	if p.Title = http.StatusText(p.Status); p.Code == string(fault.Invalid) {
		p.Code = "validation_error"
	}
	metrics.Refusals.WithLabelValues(p.Code).Inc()
	return p
}

func (a *api) problem(w http.ResponseWriter, r *http.Request, err error) *Problem {
	refusal := a.Guard.Refuse(w.Header(), r, site.APIPath, err)
	p := &Problem{Status: refusal.Status, Code: refusal.Code, Field: refusal.Field, Detail: refusal.Message}
	if i, ok := errors.AsType[*upstream.Interrupt](err); ok {
		p.Code, p.Provider, p.Scopes, p.Reason, p.ConnectURL = CredentialRequired, i.Provider, i.Scopes, i.Reason, i.ConnectURL
	}
	if excess, ok := errors.AsType[*upstream.ExcessError](err); ok {
		p.Code, p.Revokes, p.Disconnects, p.Confirm = ConfirmationRequired, excess.Endpoints, excess.People, excess.Confirm
	}
	return counted(p)
}

func (a *api) noOperation(w http.ResponseWriter, r *http.Request) {
	if _, err := a.admit(r, nil); err != nil {
		a.problem(w, r, err).write(w)
		return
	}
	newProblem(http.StatusNotFound, NoOperation, "", "there is no operation "+text.Clip(r.Method+" "+r.URL.EscapedPath(), 200)).write(w)
}

// huma has no other way to be given an error type than this variable.
func init() { huma.NewError = inputProblem }

// inputProblem words what huma finds wrong with a request. It never repeats a value, which may be a secret.
func inputProblem(status int, message string, errs ...error) huma.StatusError {
	f := fault.New(fault.Invalid, "%s", message)
	for i, err := range errs[:min(len(errs), 5)] {
		problem := fault.Unreadable(err)
		if detail, ok := err.(huma.ErrorDetailer); ok {
			_, field, _ := strings.Cut(detail.ErrorDetail().Location, ".")
			problem = fault.Field(text.Clip(field, 100), "%s", text.Clip(detail.ErrorDetail().Message, 200))
		}
		if i == 0 {
			f = problem
		} else {
			f.Message += "; " + problem.Error()
		}
	}
	switch status {
	case http.StatusRequestEntityTooLarge:
		f = fault.Unreadable(&http.MaxBytesError{Limit: queue.MaxRequest})
	case http.StatusUnsupportedMediaType:
		return newProblem(status, string(fault.Invalid), "", "send the body as JSON, with the header Content-Type: application/json")
	}
	return newProblem(f.Code.Status(), string(f.Code), f.Field, f.Error())
}
