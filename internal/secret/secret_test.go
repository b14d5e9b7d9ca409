package secret

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestIDsSortInTheOrderThatTheyWereMade(t *testing.T) {
	for last, i := NewID(), 0; i < 10_000; i++ {
		id := NewID()
		if id <= last || !IsID(id) {
			t.Fatalf("%s came after %s", id, last)
		}
		last = id
	}
}

func TestSealedValueOpensOnlyAsItWasSealed(t *testing.T) {
	key := MasterKey{1}
	sealed := key.Sealer("purpose").Seal([]byte("plain"), "binding")
	if plain, ok := key.Sealer("purpose").Open(sealed, "binding"); !ok || string(plain) != "plain" {
		t.Fatalf("got %q, %v", plain, ok)
	}
	opens := func(s Sealer, sealed, binding string) bool {
		_, ok := s.Open(sealed, binding)
		return ok
	}
	if opens(MasterKey{2}.Sealer("purpose"), sealed, "binding") || opens(key.Sealer("other"), sealed, "binding") ||
		opens(key.Sealer("purpose"), sealed, "other") || opens(key.Sealer("purpose"), sealed[:len(sealed)-4], "binding") ||
		opens(key.Sealer("purpose"), "", "binding") {
		t.Fatal("it opened with another key, purpose, binding or text")
	}
}

func TestMasterKeyIsReadAsPeopleSaveIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "master.key")
	made, err := CreateMasterKey(path)
	saved, _ := os.ReadFile(path)
	for text, good := range map[string]bool{string(saved): true, "\ufeff " + strings.TrimSpace(string(saved)) + "\r\n": true, string(saved[4:]): false, "": false} {
		if key, parseErr := ParseMasterKey(text); err != nil || (parseErr == nil) != good || (key == made) != good {
			t.Errorf("%q: %v, %v", text, err, parseErr)
		}
	}
}
