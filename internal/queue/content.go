package queue

import (
	"bytes"
	"cmp"
	"encoding/json"
	"unicode/utf8"

	"switchboard/internal/fault"
	"switchboard/internal/text"
)

const (
	// MaxContent is the size limit of a payload, and of a result.
	MaxContent = 4 << 20
	// MaxDelivery is the size limit of a payload that a webhook brings, which is what GitHub sends at most.
	MaxDelivery = 25 << 20
	// MaxRequest is the size limit of a JSON request that carries one. Escaped, a byte can take six.
	MaxRequest = 6*MaxContent + 1<<20
	// PartSize is the most content that one reply to a model carries.
	PartSize = 16 << 10
	// maxDepth keeps a payload from breaking the JSON parser of every worker that claims it.
	maxDepth = 100
)

// Part names one of a todo's two contents.
type Part string

// The parts.
const (
	PayloadPart Part = "payload"
	ResultPart  Part = "result"
)

// ParsePart reads a part's name. None means the payload.
func ParsePart(field, typed string) (Part, error) {
	part := cmp.Or(Part(text.Fold(typed)), PayloadPart)
	if part != PayloadPart && part != ResultPart {
		return "", fault.Field(field, "must be payload or result")
	}
	return part, nil
}

// Content is a payload or a result: text, or a JSON value. The zero Content is none.
type Content struct {
	Size int
	JSON bool
	// Body is nil in a list, and for content of more than PartSize unless all of it was asked for.
	Body []byte
}

// Content returns one of the todo's two contents.
func (t *Todo) Content(part Part) *Content {
	if part == ResultPart {
		return &t.Result
	}
	return &t.Payload
}

// FromJSON reads content that came as a JSON value. A string is kept as its text.
func FromJSON(part Part, raw json.RawMessage) (Content, error) {
	var s string
	if len(raw) == 0 || json.Unmarshal(raw, &s) == nil { // null too
		return newContent(part, []byte(s), false, MaxContent)
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, raw); err != nil {
		return Content{}, fault.Field(string(part), "is not JSON: %v", err)
	}
	return newContent(part, compact.Bytes(), true, MaxContent)
}

// FromText reads content that a person typed or saved. A JSON object or array is kept as JSON,
// and anything else as text.
func FromText(part Part, s string) (Content, error) { return fromBytes(part, []byte(s), MaxContent) }

// FromDelivery is FromText for the body of a webhook's delivery.
func FromDelivery(body []byte) (Content, error) { return fromBytes(PayloadPart, body, MaxDelivery) }

func fromBytes(part Part, body []byte, limit int) (Content, error) {
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	var compact bytes.Buffer
	if trimmed := bytes.TrimSpace(body); len(trimmed) == 0 {
		return Content{}, nil
	} else if (trimmed[0] == '{' || trimmed[0] == '[') && json.Compact(&compact, trimmed) == nil {
		return newContent(part, compact.Bytes(), true, limit)
	}
	return newContent(part, body, false, limit)
}

func newContent(part Part, body []byte, isJSON bool, limit int) (Content, error) {
	switch {
	case len(body) == 0:
		return Content{}, nil
	case len(body) > limit:
		return Content{}, fault.New(fault.TooLarge, "has %d bytes; the limit is %d MiB", len(body), limit>>20).On(string(part))
	case !utf8.Valid(body):
		return Content{}, fault.Field(string(part), "is not UTF-8 text; save it as UTF-8, or encode it as base64")
	case isJSON && text.Depth(body) > maxDepth:
		return Content{}, fault.Field(string(part), "is nested more than %d deep", maxDepth)
	}
	return Content{Size: len(body), JSON: isJSON, Body: body}, nil
}

// Value returns the content as the JSON value that it came as, or nil if its body is not loaded.
func (c Content) Value() json.RawMessage {
	if c.JSON || c.Body == nil {
		return c.Body
	}
	value, _ := text.JSON(string(c.Body)) // a string always marshals
	return value
}
