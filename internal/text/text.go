// Package text reads names, lists and durations as people type them, and makes untrusted text
// safe to show. Pages, API, tools and flags all go through it.
package text

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"switchboard/internal/fault"
)

// MaxName is the longest name of an endpoint or a queue.
const MaxName = 64

var namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`)

// Fold returns a name, an id or an email as it is stored. A foreign letter whose lowercase is
// plain, such as İ, stays as it is, or it would pass for the plain one.
func Fold(typed string) string {
	return strings.Map(func(r rune) rune {
		if lower := unicode.ToLower(r); (lower < utf8.RuneSelf) == (r < utf8.RuneSelf) {
			return lower
		}
		return r
	}, strings.TrimSpace(typed))
}

// Hyphenate is Fold for a name that may be typed as words, such as Code Review.
func Hyphenate(typed string) string { return strings.Join(strings.Fields(Fold(typed)), "-") }

// Name returns s as a lowercase name that is safe in a URL, a shell and a file name.
func Name(field, s string) (string, error) {
	name := Fold(s)
	switch {
	case name == "":
		return "", fault.Field(field, "give a name, such as ci or code-review")
	case len(name) > MaxName:
		return "", fault.Field(field, "a name has at most %d characters", MaxName)
	case strings.ContainsFunc(name, unicode.IsSpace):
		return "", fault.Field(field, "%q has a space; join the words of one name with -, or part several with commas", name)
	case !namePattern.MatchString(name):
		return "", fault.Field(field, "%q is not a name; start with a letter or digit, and use only a-z 0-9 . _ -", name)
	}
	return name, nil
}

// FitsHeader reports whether s can be sent as a token: it is printable ASCII with no space.
func FitsHeader(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}

// List splits the items at commas and line ends, lowercases them, and drops blanks and repeats.
func List(field string, limit int, items []string) ([]string, error) {
	return split(field, limit, Fold(strings.Join(items, ",")), func(r rune) bool { return r == '\n' || r == '\r' })
}

// Words is List for items that keep their letter case, and that any space parts too.
func Words(field string, limit int, items []string) ([]string, error) {
	return split(field, limit, strings.Join(items, ","), unicode.IsSpace)
}

// Blank reports whether the lists have no item in them.
func Blank(lists ...[]string) bool {
	_, err := Words("", 0, slices.Concat(lists...))
	return err == nil
}

func split(field string, limit int, s string, parts func(rune) bool) (list []string, _ error) {
	for part := range strings.FieldsFuncSeq(s, func(r rune) bool { return r == ',' || parts(r) }) {
		if part = strings.TrimSpace(part); part == "" || slices.Contains(list, part) {
			continue
		}
		if len(list) == limit {
			return nil, fault.Field(field, "give at most %d", limit)
		}
		list = append(list, part)
	}
	return list, nil
}

// Line returns s without the space around it, if it is text of at most limit characters.
func Line(field, s string, limit int) (string, error) {
	s = strings.TrimSpace(s)
	switch {
	case !utf8.ValidString(s) || strings.ContainsRune(s, 0):
		return "", fault.Field(field, "must be UTF-8 text with no NUL character")
	case utf8.RuneCountInString(s) > limit:
		return "", fault.Field(field, "has %d characters; the limit is %d", utf8.RuneCountInString(s), limit)
	}
	return s, nil
}

// FirstLine returns text that the database can hold, with single spaces between its words.
func FirstLine(s string, limit int) string {
	line, _, _ := strings.Cut(strings.TrimSpace(s), "\n")
	line = strings.ReplaceAll(strings.ToValidUTF8(line[:min(len(line), 8*limit)], ""), "\x00", "")
	return Clip(strings.Join(strings.Fields(line), " "), limit)
}

// Visible writes control and direction characters as escapes, so that untrusted text can
// neither steer a terminal nor reorder the words around it.
func Visible(s string) string { return visible(s, "") }

// VisibleLines is Visible for text that keeps its line ends and tabs.
func VisibleLines(s string) string { return visible(strings.ReplaceAll(s, "\r\n", "\n"), "\n\t") }

func visible(s, kept string) string {
	var b strings.Builder
	for _, r := range s {
		if (unicode.IsControl(r) && !strings.ContainsRune(kept, r)) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Clip shortens s to at most limit characters, and marks the cut.
func Clip(s string, limit int) string {
	if utf8.RuneCountInString(s) <= limit {
		return s
	}
	return string([]rune(s)[:limit-1]) + "…"
}

// Count is a number of things, as in "1 todo" and "3 todos".
func Count(n int, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return strconv.Itoa(n) + " " + thing
}

// Join lists names for a person to read.
func Join[S ~string](names []S, separator string) string {
	return strings.Join(Strings(names), separator)
}

// Strings returns names as plain strings.
func Strings[S ~string](names []S) []string {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = string(name)
	}
	return parts
}
