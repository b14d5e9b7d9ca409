package text

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"switchboard/internal/fault"
)

// Day is 24 hours.
const Day = 24 * time.Hour

// maxDuration is far above any real lifetime, and far below overflow.
const maxDuration = 3650 * Day

type unit struct {
	size  time.Duration
	names []string
}

var units = []unit{
	{7 * Day, []string{"w", "wk", "wks", "week", "weeks"}},
	{Day, []string{"d", "day", "days"}},
	{time.Hour, []string{"h", "hr", "hrs", "hour", "hours"}},
	{time.Minute, []string{"m", "min", "mins", "minute", "minutes"}},
	{time.Second, []string{"s", "sec", "secs", "second", "seconds"}},
	{time.Millisecond, []string{"ms"}},
}

var durationTerm = regexp.MustCompile(`^(\d+(?:\.\d+)?)\s*([a-z]+)\s*`)

// ParseDuration reads "90m", "2W", "1.5h", "1h 30m" or "7 days". Only 0 needs no unit.
func ParseDuration(field, s string) (time.Duration, error) {
	rest := strings.ToLower(strings.Join(strings.Fields(s), " "))
	if rest == "0" {
		return 0, nil
	}
	var total float64
	for first := true; first || rest != ""; first = false {
		term := durationTerm.FindStringSubmatch(rest)
		i := slices.IndexFunc(units, func(u unit) bool { return term != nil && slices.Contains(u.names, term[2]) })
		if i < 0 {
			return 0, fault.Field(field, "%q is not a duration; write a number and a unit (s, m, h, d or w), such as 90m or 7d", Clip(s, 40))
		}
		n, _ := strconv.ParseFloat(term[1], 64) // the pattern admits only numbers; a huge one is +Inf
		total += n * float64(units[i].size)
		rest = rest[len(term[0]):]
	}
	if total > float64(maxDuration) {
		return 0, fault.Field(field, "%q is longer than the limit of %s", Clip(s, 40), FormatDuration(maxDuration))
	}
	return time.Duration(total).Round(time.Millisecond), nil
}

// FormatDuration writes the two largest units of d, from days to seconds: "2d 3h", "45s".
func FormatDuration(d time.Duration) string {
	shown := units[1:5]
	for i, u := range shown {
		if d < u.size {
			continue
		}
		s := fmt.Sprintf("%d%s", d/u.size, u.names[0])
		if i+1 < len(shown) && d%u.size >= shown[i+1].size {
			s += fmt.Sprintf(" %d%s", d%u.size/shown[i+1].size, shown[i+1].names[0])
		}
		return s
	}
	return "0s"
}

// ExactDuration writes d so that ParseDuration reads the same back.
func ExactDuration(d time.Duration) string {
	var terms []string
	for _, u := range units[1:] {
		if d >= u.size {
			terms, d = append(terms, fmt.Sprintf("%d%s", d/u.size, u.names[0])), d%u.size
		}
	}
	return strings.Join(terms, " ")
}

// ParseLifetime reads how long a credential lasts. Zero means until it is revoked, which must
// be said in words: a lifetime of 0 is far more often a slip than a wish for no end.
func ParseLifetime(field, s string) (time.Duration, error) {
	switch Hyphenate(s) {
	case "":
		return 0, fault.Field(field, "choose a lifetime, such as 1h or 7d, or until-revoked")
	case UntilRevoked, "none", "never":
		return 0, nil
	}
	d, err := ParseDuration(field, s)
	if err == nil && d < time.Second {
		return 0, fault.Field(field, "must be at least 1s; for no end, say until-revoked")
	}
	return d, err
}

// FormatLifetime writes what ParseLifetime reads.
func FormatLifetime(d time.Duration) string { return cmp.Or(ExactDuration(d), UntilRevoked) }

// UntilRevoked is the lifetime that has no end.
const UntilRevoked = "until-revoked"

// Duration is a flag that is read by ParseDuration.
type Duration time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(b []byte) error {
	parsed, err := ParseDuration("", string(b))
	*d = Duration(parsed)
	return err
}
