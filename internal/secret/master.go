package secret

import (
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strings"

	"switchboard/internal/disk"

	"golang.org/x/crypto/chacha20poly1305"
)

// MasterKey is the root of everything that the server seals. It is never in the database.
type MasterKey [32]byte

// ParseMasterKey reads a key in base64.
func ParseMasterKey(text string) (MasterKey, error) {
	raw, err := base64.StdEncoding.DecodeString(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")))
	if err != nil || len(raw) != len(MasterKey{}) {
		return MasterKey{}, errors.New("a master key is 32 bytes in base64, as openssl rand -base64 32 prints")
	}
	return MasterKey(raw), nil
}

// CreateMasterKey writes a new key to the file.
func CreateMasterKey(path string) (key MasterKey, _ error) {
	_, _ = rand.Read(key[:]) // never fails
	return key, disk.WriteFile(path, []byte(base64.StdEncoding.EncodeToString(key[:])+"\n"))
}

// Check tells this key from any other, and gives nothing of it away.
func (k MasterKey) Check() string { return hex.EncodeToString(k.Derive("key check")) }

// Derive returns a 32-byte key that is good for one purpose only.
func (k MasterKey) Derive(purpose string) []byte {
	mac := hmac.New(sha256.New, k[:])
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

// Sealer encrypts and authenticates values for one purpose.
type Sealer struct{ aead cipher.AEAD }

// Sealer returns the sealer for a purpose. What one purpose sealed, no other opens.
func (k MasterKey) Sealer(purpose string) Sealer {
	aead, err := chacha20poly1305.NewX(k.Derive(purpose))
	if err != nil {
		panic(err) // only a key of the wrong size fails
	}
	return Sealer{aead}
}

// Seal returns URL-safe text that opens only with the same binding. No two results are equal.
func (s Sealer) Seal(plain []byte, binding string) string {
	nonce := make([]byte, s.aead.NonceSize())
	_, _ = rand.Read(nonce) // never fails
	return base64.RawURLEncoding.EncodeToString(s.aead.Seal(nonce, nonce, plain, []byte(binding)))
}

// Open returns what was sealed, or false if the text was altered or is bound to something else.
func (s Sealer) Open(sealed, binding string) ([]byte, bool) {
	raw, err := base64.RawURLEncoding.Strict().DecodeString(sealed)
	n := s.aead.NonceSize()
	if err != nil || len(raw) < n {
		return nil, false
	}
	plain, err := s.aead.Open(nil, raw[:n], raw[n:], []byte(binding))
	return plain, err == nil
}

// SealJSON is Seal for plain data.
func SealJSON[T any](s Sealer, value T, binding string) string {
	plain, _ := json.Marshal(value) // plain data always marshals
	return s.Seal(plain, binding)
}

// OpenJSON returns what SealJSON sealed.
func OpenJSON[T any](s Sealer, sealed, binding string) (value T, _ error) {
	plain, ok := s.Open(sealed, binding)
	if !ok {
		return value, errors.New("a sealed value was altered, or sealed under another master key")
	}
	return value, json.Unmarshal(plain, &value)
}
