package trip

import (
	"net/url"
	"regexp"

	"switchboard/internal/fault"
)

// Code returns the code in a provider's answer. It applies RFC 9207 before it believes anything
// else in it, an error included. An empty issuer is one that is not known.
func Code(answer url.Values, issuer string, issRequired bool) (string, error) {
	switch iss := answer["iss"]; {
	case len(iss) > 1 || len(answer["code"]) > 1 || len(answer["state"]) > 1:
		return "", fault.New(fault.Invalid, "the answer repeats a parameter, so nothing was done")
	case iss == nil && issRequired:
		return "", fault.New(fault.Invalid, "the answer does not name its issuer, which %s always does, so nothing was done", issuer)
	case iss != nil && issuer != "" && iss[0] != issuer:
		return "", fault.New(fault.Invalid, "the answer is from another issuer than %s, so nothing was done", issuer)
	case answer.Has("error") || answer.Get("code") == "":
		return "", fault.New(fault.Conflict, "the provider did not grant access: it answered with %s", PlainError(answer.Get("error")))
	}
	return answer.Get("code"), nil
}

var errorCode = regexp.MustCompile(`^[a-z_]{1,40}$`)

// PlainError is all that is repeated of a provider's error. Its description may quote what was sent.
func PlainError(code string) string {
	if errorCode.MatchString(code) {
		return code
	}
	return "an error of its own"
}
