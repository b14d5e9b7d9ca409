package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"switchboard/internal/disk"
	"switchboard/internal/site"
)

// login is the tokens for one server.
type login struct {
	URL          string    `json:"url"`
	AccessToken  string    `json:"access_token"`
	RefreshToken string    `json:"refresh_token"`
	ExpiresAt    time.Time `json:"expires_at"`
}

// logins is the file of stored logins, latest first.
type logins struct {
	path string
	List []login `json:"logins"`
}

// withLogins holds the file's lock throughout. Two commands that refreshed at once would look
// like a theft to the server, which would end the login and the endpoints that it vended.
func withLogins(ctx context.Context, act func(*logins) error) (err error) {
	config, err := os.UserConfigDir()
	if err != nil {
		return fmt.Errorf("%w, and %w; set SWITCHBOARD_URL and SWITCHBOARD_TOKEN", ErrSignedOut, err)
	}
	file := &logins{path: filepath.Join(config, "switchboard", "logins.json")}
	if err := os.MkdirAll(filepath.Dir(file.path), 0o700); err != nil {
		return err
	}
	lock := flock.New(file.path + ".lock")
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()

	if data, err := os.ReadFile(file.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if err == nil && json.Unmarshal(data, file) != nil {
		return fmt.Errorf("%s is damaged; delete it, and run switchboard login", file.path)
	}
	return act(file)
}

func (f *logins) save() error {
	data, err := json.MarshalIndent(f, "", "  ")
	if err != nil {
		return err
	}
	return disk.WriteFile(f.path, append(data, '\n'))
}

// find returns the login for the URL, or the latest for none. A login is never used at another URL.
func (f *logins) find(baseURL string) (*login, site.Site, error) {
	if strings.TrimSpace(baseURL) == "" {
		if len(f.List) == 0 {
			return nil, site.Site{}, fmt.Errorf("%w; run switchboard login, or set SWITCHBOARD_URL and SWITCHBOARD_TOKEN", ErrSignedOut)
		}
		baseURL = f.List[0].URL
	}
	s, err := parseSite(baseURL)
	if err != nil {
		return nil, s, err
	}
	if i := slices.IndexFunc(f.List, func(l login) bool { return l.URL == s.String() }); i >= 0 {
		return &f.List[i], s, nil
	}
	return nil, s, fmt.Errorf("%w to %s; %s, or set SWITCHBOARD_TOKEN", ErrSignedOut, s, loginHint(s))
}

func (f *logins) remove(s site.Site) {
	f.List = slices.DeleteFunc(f.List, func(l login) bool { return l.URL == s.String() })
}

func loginHint(s site.Site) string { return "run switchboard login --url " + s.String() }
