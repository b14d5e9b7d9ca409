package text

import (
	"bytes"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// WithoutBOM reads text as Windows editors save it. Without a byte order mark it changes nothing.
func WithoutBOM(r io.ReadCloser) io.ReadCloser {
	return struct {
		io.Reader
		io.Closer
	}{transform.NewReader(r, unicode.BOMOverride(transform.Nop)), r}
}

// IsUnicode reports whether WithoutBOM would give UTF-8.
func IsUnicode(saved []byte) bool {
	return utf8.Valid(saved) || bytes.HasPrefix(saved, []byte("\xff\xfe")) || bytes.HasPrefix(saved, []byte("\xfe\xff"))
}
