package text

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"strings"

	"switchboard/internal/fault"
)

// JSON encodes a value and leaves <, > and & as they are: escaped, they take six times the room,
// and a model reads them worse.
func JSON[T any](v T) ([]byte, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSpace(encoded.Bytes()), err
}

// Depth returns how deeply valid JSON is nested.
func Depth(value []byte) int {
	deepest, _ := Shape(value)
	return deepest
}

// Shape returns the depth of valid JSON, and about how many values are in it.
func Shape(value []byte) (deepest, values int) {
	open, inString := 0, false
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			open++
			values++
			deepest = max(deepest, open)
		case c == '}' || c == ']':
			open--
		case c == ',':
			values++
		}
	}
	return deepest, values
}

// Whole is an integer as JSON Schema has it, which may be written as 25.0 or 2.5e1.
type Whole int

// UnmarshalJSON implements json.Unmarshaler.
func (w *Whole) UnmarshalJSON(data []byte) error {
	var n float64
	if json.Unmarshal(data, &n) != nil || n != math.Trunc(n) || math.Abs(n) > 1<<53 {
		return &json.UnmarshalTypeError{Type: reflect.TypeFor[Whole]()}
	}
	*w = Whole(n)
	return nil
}

// DecodeArguments reads a tool's arguments, and refuses one that is not among the names: a
// misspelt dedup_key that was ignored would make duplicates.
func DecodeArguments[In any](raw json.RawMessage, in *In, names string) error {
	if len(raw) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(in)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		want := "a string"
		if wrong.Type.Kind() == reflect.Int {
			want = "a whole number"
		} else if wrong.Type.Kind() == reflect.Map {
			want = "an object"
		}
		return fault.Field(wrong.Field[strings.LastIndex(wrong.Field, ".")+1:], "must be %s", want)
	} else if ok {
		return fault.New(fault.Invalid, "the arguments must be an object with some of %s", names)
	} else if err != nil {
		return fault.New(fault.Invalid, "%s; the arguments are %s", Clip(strings.TrimPrefix(err.Error(), "json: "), 100), names)
	}
	return nil
}
