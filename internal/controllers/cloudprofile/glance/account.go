package glance

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
)

// An account is one user with one secret at one Keystone. It remembers a refusal for as long as the process runs,
// since Keystone locks a user after a few wrong passwords. It holds no secret.
type account struct {
	// mu makes logins take turns, so that none starts before the last is judged.
	mu sync.Mutex
	// refused holds the projects for which a login got 401. The zero scope stands for all: the secret itself is wrong.
	refused map[tokens.Scope]bool
	// doubtful is set from a refusal until the secret is accepted. Keystone answers a wrong project as it does a wrong
	// password.
	doubtful bool
}

type accountKey [sha256.Size]byte

// accountKeyOf leaves out the project and the CA bundle, which do not make a password right.
func accountKeyOf(identity *url.URL, c Credentials) accountKey {
	return sha256.Sum256(fmt.Appendf(nil, "%q", []string{
		strings.ToLower(identity.Hostname()), customPort(identity), identity.Path,
		c.UserDomainName, c.Username, c.ApplicationCredentialID, c.secret(), strconv.Itoa(c.Edits),
	}))
}

// login calls send, unless Keystone has refused the same before.
func (a *account) login(c Credentials, send func(*tokens.AuthOptions) tokens.CreateResult,
) (tokens.CreateResult, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	try := func(options *tokens.AuthOptions) (tokens.CreateResult, error) {
		result := send(options)
		if gophercloud.ResponseCodeIs(result.Err, http.StatusUnauthorized) {
			a.refused[options.Scope], a.doubtful = true, true
			return result, c.loginError()
		}
		a.doubtful = a.doubtful && result.Err != nil
		return result, result.Err
	}

	options := c.authOptions()
	if a.refused[options.Scope] || a.refused[tokens.Scope{}] {
		return tokens.CreateResult{}, c.loginError()
	}
	if a.doubtful {
		// Another project was refused. A login to none tells whether the password was why, once for all projects.
		unscoped := *options
		unscoped.Scope = tokens.Scope{}
		if result, err := try(&unscoped); err != nil {
			return result, err
		}
	}
	return try(options)
}

func (c Credentials) loginError() error {
	what, check := "the password or the project", "the credentials"
	if c.isApplication() {
		what = "the application credential"
	}
	if secret := c.secret(); secret != strings.TrimSpace(secret) {
		check += ", and the space or line break around the secret"
	}
	return reason(fmt.Sprintf("401 Unauthorized: check %s; Keystone refused %s, so Settle does not try again "+
		"until the Secret changes or Settle restarts", check, what))
}
