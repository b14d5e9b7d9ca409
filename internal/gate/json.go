package gate

import (
	"encoding/json"
	"net/http"

	"switchboard/internal/metrics"
)

// ErrorBody is that of an error in OAuth's format, which the mounts use too.
type ErrorBody struct {
	Error       string `json:"error"`
	Description string `json:"error_description"`
}

// JSON sends a reply that no cache may keep.
func JSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a caller that has gone needs no answer
}

// Refuse sends a refusal, and counts it. The code must be a constant.
func Refuse(w http.ResponseWriter, status int, code, description string) {
	metrics.Refusals.WithLabelValues(code).Inc()
	JSON(w, status, ErrorBody{Error: code, Description: description})
}
