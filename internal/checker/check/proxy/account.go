package proxy

import (
	"context"
	"net/http"

	"k8s.io/client-go/transport"

	"github.com/settle/settle/internal/kube/apitap"
)

// RunAs has the operator's requests authorized as those of a user. With "" it is an administrator again.
//
// A request that the user may not send is recorded as denied, and then sent as an administrator.
// The operator so gets on with its work, and one run shows every permission that it lacks.
func (p *Proxy) RunAs(user string) { p.account.Store(&user) }

type userKey struct{}

// impersonator sends a request as the user in its context, unless the client impersonates one itself.
type impersonator struct{ next http.RoundTripper }

func (i impersonator) RoundTrip(r *http.Request) (*http.Response, error) {
	user, _ := r.Context().Value(userKey{}).(string)
	if user != "" && r.Header.Get(transport.ImpersonateUserHeader) == "" {
		r = r.Clone(r.Context())
		r.Header.Set(transport.ImpersonateUserHeader, user)
	}
	return i.next.RoundTrip(r)
}

// sendAs returns the answer for the client, and the server's reason if it refused the operator's account alone.
func (p *Proxy) sendAs(ctx context.Context, send apitap.Send, probe bool) (_ *http.Response, denied string, _ error) {
	user := p.account.Load()
	if probe || user == nil || *user == "" {
		resp, err := send(ctx)
		return resp, "", err
	}
	resp, err := send(context.WithValue(ctx, userKey{}, *user))
	if err != nil || resp.StatusCode != http.StatusForbidden {
		return resp, "", err
	}
	refusal, err := apitap.Capture(resp)
	if err != nil {
		return nil, "", err
	}
	resp, err = send(ctx)
	if err == nil && resp.StatusCode != http.StatusForbidden {
		denied, _ = refusal.Object()["message"].(string)
	}
	return resp, denied, err
}
