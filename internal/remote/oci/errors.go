package oci

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/settle/settle/internal/remote/httpx"
)

// These match an answer to what was asked for, but not one from the token service. [errors.ErrUnsupported] likewise
// matches a 405 or a 501.
var (
	// ErrNotFound matches a 404.
	ErrNotFound = errors.New("not found")
	// ErrBlocked matches a 412, with which Harbor withholds a manifest that is vulnerable, unscanned or unsigned.
	ErrBlocked = errors.New("blocked by the registry's policy")
	// ErrTooLarge matches an answer that is over its limit.
	ErrTooLarge = httpx.ErrTooLarge
)

var statusErrors = map[int]error{
	http.StatusNotFound:           ErrNotFound,
	http.StatusPreconditionFailed: ErrBlocked,
	http.StatusMethodNotAllowed:   errors.ErrUnsupported,
	http.StatusNotImplemented:     errors.ErrUnsupported,
}

// informativeCodes are the error codes that add to a status. The rest of an error's body is free text, which may hold a
// request ID or echo a credential.
var informativeCodes = []string{
	"NAME_UNKNOWN", "NAME_INVALID", "MANIFEST_UNKNOWN", "BLOB_UNKNOWN", "DENIED", "UNSUPPORTED", "PROJECTPOLICYVIOLATION",
}

// statusError is an answer other than 200.
type statusError struct {
	status           int
	body             []byte
	fromTokenService bool
}

func (e *statusError) Error() string {
	if e.fromTokenService {
		return "the token service answered " + httpx.Status(e.status)
	}
	text := "the registry answered " + httpx.Status(e.status)
	var details struct{ Errors errcode.Errors }
	_ = json.Unmarshal(e.body, &details)
	if len(details.Errors) > 0 && slices.Contains(informativeCodes, details.Errors[0].Code) {
		text += " (" + details.Errors[0].Code + ")"
	}
	return text
}

func (e *statusError) Is(target error) bool {
	return !e.fromTokenService && target == statusErrors[e.status]
}

// quoted matches where oras-go puts URLs and other text from the server.
var quoted = regexp.MustCompile(`(?:(?i:get|head|post) )?"(?:[^"\\]|\\.)*":? ?`)

// explain reduces whatever came out of the auth client to our own words, keeping any Retry-After.
func (c *Client) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return httpx.Interrupted(ctx)
	}
	err = httpx.WithoutURL(err)
	if token, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		err = &statusError{status: token.StatusCode, fromTokenService: true}
	} else if errors.Is(err, auth.ErrBasicCredentialNotFound) {
		err = &statusError{status: http.StatusUnauthorized}
	}
	refusal, ok := errors.AsType[*statusError](err)
	switch {
	case errors.Is(err, ErrTooLarge):
		return err
	case !ok && strings.Contains(err.Error(), "failed to decode response"):
		return errors.New("the token service's answer is not a token")
	case !ok:
		return errors.New(strings.TrimSpace(quoted.ReplaceAllString(err.Error(), "")))
	case refusal.status != http.StatusUnauthorized:
		return err
	case c.auth.Credential == nil:
		return fmt.Errorf("%w; it needs a username and a password", err)
	case c.repo.AccessToken != "" || c.repo.RefreshToken != "":
		return fmt.Errorf("%w; check the token and its access to the repository", err)
	}
	return fmt.Errorf("%w; check the username, the password and their access to the repository", err)
}
