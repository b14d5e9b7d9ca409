// Package secret makes ids and bearer secrets, and seals values under the master key.
package secret

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"strings"

	"github.com/google/uuid"
)

// Kind is the prefix of a secret. Each kind has its own, so that a secret scanner can find it
// and so that one kind can never be presented as another.
type Kind string

// The kinds of secret.
const (
	EndpointKey  Kind = "sbk_"
	AccessToken  Kind = "sba_"
	RefreshToken Kind = "sbr_"
	Code         Kind = "sbc_"
	APIKey       Kind = "sbp_"
	ClientSecret Kind = "sbx_"
	Session      Kind = "sbs_"
	SetupLink    Kind = "sbu_"
	Lease        Kind = "sbl_"
	Invitation   Kind = "sbi_"
	OAuthState   Kind = "sbo_"
	Webhook      Kind = "sbw_"
)

const (
	alphabet  = "0123456789abcdefghijklmnopqrstuv" // in ASCII order, so that ids sort by time
	idLen     = 26
	randomLen = 32 // characters: 160 bits
)

var encoding = base32.NewEncoding(alphabet).WithPadding(base32.NoPadding)

// NewID returns a unique id that sorts after those made before it. It is no secret.
// New rows land at the end of their index, which keeps writes fast in a large table.
func NewID() string {
	id := uuid.Must(uuid.NewV7())
	return encoding.EncodeToString(id[:])
}

// IsID reports whether s has the form of an id.
func IsID(s string) bool { return len(s) == idLen && inAlphabet(s) }

func inAlphabet(s string) bool { return strings.Trim(s, alphabet) == "" }

// Random returns n random lowercase letters and digits, each worth five bits.
func Random(n int) string {
	b := make([]byte, n)
	_, _ = rand.Read(b) // never fails
	return encoding.EncodeToString(b)[:n]
}

// Ref is all that is stored of a secret: the id of its row, and a hash of the whole of it.
// The zero Ref matches no row.
type Ref struct {
	ID   string
	Hash []byte
}

// New returns a secret for the row with the id: the prefix, the id, and 160 random bits.
func (k Kind) New(id string) (string, Ref) {
	token := string(k) + id + Random(randomLen)
	return token, Ref{ID: id, Hash: Hash(token)}
}

// In reports whether the text has a secret of this kind anywhere in it.
func (k Kind) In(text string) bool {
	for _, rest := range strings.Split(text, string(k))[1:] {
		if len(rest) >= idLen+randomLen && inAlphabet(rest[:idLen+randomLen]) {
			return true
		}
	}
	return false
}

// Parse returns the Ref to look up for a presented secret, or false if it is not of this kind.
func (k Kind) Parse(token string) (Ref, bool) {
	rest, ok := strings.CutPrefix(token, string(k))
	if !ok || len(rest) != idLen+randomLen || !inAlphabet(rest) {
		return Ref{}, false
	}
	return Ref{ID: rest[:idLen], Hash: Hash(token)}, true
}

// HashSize is the length of a Hash.
const HashSize = sha256.Size

// Hash is SHA-256. A slow hash would add nothing, since the secrets are random.
func Hash(token string) []byte {
	sum := sha256.Sum256([]byte(token))
	return sum[:]
}
