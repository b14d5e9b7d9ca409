package store

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"switchboard/internal/paging"
)

// where gathers the conditions of a list. Leaving out the ones that do not apply, rather than
// making them true, lets the database pick the right index.
type where struct {
	conditions []string
	args       []any
}

// add takes a constant condition, with a ? for each of its arguments.
func (w *where) add(condition string, args ...any) {
	for _, arg := range args {
		condition = strings.Replace(condition, "?", w.next(), 1)
		w.args = append(w.args, arg)
	}
	w.conditions = append(w.conditions, condition)
}

// next is the placeholder of one more argument.
func (w *where) next() string { return "$" + strconv.Itoa(len(w.args)+1) }

func (w *where) clause() string { return `WHERE ` + strings.Join(w.conditions, ` AND `) }

func (w *where) addIfSet(condition, arg string) {
	if arg != "" {
		w.add(condition, arg)
	}
}

// each returns a copy of w for each value, with a condition on that value. An empty one adds none.
func (w where) each(condition string, values []string) []where {
	parts := make([]where, len(values))
	for i, v := range values {
		parts[i] = where{slices.Clone(w.conditions), slices.Clone(w.args)}
		parts[i].addIfSet(condition, v)
	}
	return parts
}

// list returns one page of a query's rows, from the highest value of the column key down.
func list[T any](t *tx, into columns[T], query string, w where, key string, page paging.Request, keyOf func(T) string) (paging.Page[T], error) {
	return merged(t, into, query, []where{w}, key, page, keyOf)
}

// merged is list for the rows of several parts. It asks for each on its own, so that an index gives
// them in order, where one query would sort them all.
func merged[T any](t *tx, into columns[T], query string, parts []where, key string, page paging.Request, keyOf func(T) string) (paging.Page[T], error) {
	var rows []T
	for _, w := range parts {
		w.add(key+` < ?`, page.Before)
		if len(rows) == page.Fetch() {
			w.add(key+` > ?`, keyOf(rows[len(rows)-1]))
		}
		rows = append(rows, all(t, into, query+w.clause()+` ORDER BY `+key+` DESC LIMIT `+w.next(), append(w.args, page.Fetch())...)...)
		if len(parts) > 1 {
			slices.SortFunc(rows, func(a, b T) int { return cmp.Compare(keyOf(b), keyOf(a)) })
			rows = rows[:min(len(rows), page.Fetch())]
		}
	}
	return paging.Cut(page, rows, keyOf), t.err
}
