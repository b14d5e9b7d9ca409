package bench

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"
)

// sizesTable compares four databases: SQLite and then PostgreSQL, each small and then large.
type sizesTable struct{ *table }

func onEach[T any](viewers [4]viewer, measure func(viewer) T) (each [4]T) {
	for i, v := range viewers {
		each[i] = measure(v)
	}
	return each
}

func multiple(growth float64) string {
	if growth > 1.5 {
		return fmt.Sprintf("**%.1f×**", growth)
	}
	return fmt.Sprintf("%.1f×", growth)
}

func growth(small, large time.Duration) float64 { return float64(large) / float64(small) }

func (t sizesTable) times(name string, d [4]time.Duration) {
	t.row(name, millis(d[0]), millis(d[1]), multiple(growth(d[0], d[1])), millis(d[2]), millis(d[3]), multiple(growth(d[2], d[3])))
}

func (t sizesTable) rates(name string, r []float64) {
	rate := func(i int) string { return fmt.Sprintf("%.0f/s", r[i]) }
	t.row(name, rate(0), rate(1), multiple(r[0]/r[1]), rate(2), rate(3), multiple(r[2]/r[3]))
}

// worst times each of a group. It shows the one that is slowest on any database, and the one of the rest that grows most on either.
func (t sizesTable) worst(b *testing.B, group string, viewers [4]viewer, measure func(viewer, string) time.Duration, each []string) {
	took := map[string][4]time.Duration{}
	for _, one := range each {
		if took[one] = onEach(viewers, func(v viewer) time.Duration { return measure(v, one) }); testing.Verbose() {
			b.Log(one, took[one])
		}
	}
	longest := func(one string) time.Duration { d := took[one]; return slices.Max(d[:]) }
	grows := func(one string) float64 { d := took[one]; return max(growth(d[0], d[1]), growth(d[2], d[3])) }
	each = slices.SortedFunc(slices.Values(each), func(a, b string) int { return cmp.Compare(longest(b), longest(a)) })
	next := slices.MaxFunc(each[1:], func(a, b string) int { return cmp.Compare(grows(a), grows(b)) })
	t.times(fmt.Sprintf("Slowest of %d %s: `%s`", len(each), group, each[0]), took[each[0]])
	t.times(fmt.Sprintf("Of the others, the one that grows most: `%s`", next), took[next])
}
