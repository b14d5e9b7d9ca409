package store

import "context"

func (t *tx) setting(name string) string {
	value, _ := scalar[string](t, `SELECT value FROM settings WHERE name = $1`, name)
	return value
}

// Setting returns a stored value, or "" if there is none.
func (s *Store) Setting(ctx context.Context, name string) (string, error) {
	t := s.read(ctx)
	value := t.setting(name)
	return value, t.err
}

// SwapSetting stores a value, or deletes it if it is "", and returns the one before it. It writes
// nothing if they are the same, so that a server can start on a full disk.
func (s *Store) SwapSetting(ctx context.Context, name, value string) (string, error) {
	return write(ctx, s.do, func(t *tx) (string, error) {
		before := t.setting(name)
		if before != value {
			t.exec(`DELETE FROM settings WHERE name = $1`, name)
			t.exec(`INSERT INTO settings (name, value) SELECT $1, $2 WHERE $3`, name, value, value != "")
		}
		return before, nil
	})
}

// SettleSetting stores a value unless there is one, and returns the one that stands.
func (s *Store) SettleSetting(ctx context.Context, name, value string) (string, error) {
	return write(ctx, s.do, func(t *tx) (string, error) {
		t.exec(`INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING`, name, value)
		return t.setting(name), nil
	})
}
