package store

import (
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

// list returns one page of a query's rows, from the highest value of the column key down.
func list[T any](t *tx, into columns[T], query string, w where, key string, page paging.Request, keyOf func(T) string) (paging.Page[T], error) {
	rows := newest(t, into, query, w, key, page)
	return paging.Cut(page, rows, keyOf), t.err
}

// newest returns the rows from which list cuts its page.
func newest[T any](t *tx, into columns[T], query string, w where, key string, page paging.Request) []T {
	w.add(key+` < ?`, page.Before)
	return all(t, into, query+w.clause()+` ORDER BY `+key+` DESC LIMIT `+w.next(), append(w.args, page.Fetch())...)
}
