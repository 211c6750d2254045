// Package lookup finds the records that a domain serves, by asking a resolver
// for the apex and for common names. A question that failed never counts as
// "no records": its name is reported as skipped, or the whole is an error.
package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sync/errgroup"
)

const (
	parallel       = 10
	tries          = 2
	defaultTimeout = 2500 * time.Millisecond
	udpSize        = 1232
	resolvConf     = "/etc/resolv.conf"
)

// types begins with CNAME, since a name that has one has nothing else.
var types = []uint16{
	dns.TypeCNAME, dns.TypeA, dns.TypeAAAA, dns.TypeTXT, dns.TypeMX, dns.TypeSRV, dns.TypeCAA,
	dns.TypeTLSA, dns.TypeHTTPS, dns.TypeSVCB, dns.TypeNAPTR, dns.TypeSSHFP,
}

// A declined is a resolver's SERVFAIL or REFUSED. A name with a dead delegation gets one for ever.
type declined int

func (d declined) Error() string { return "the resolver answered " + dns.RcodeToString[int(d)] }

// A Resolver asks recursive servers.
type Resolver struct {
	// Servers are host:port addresses, tried in order. The default is those of /etc/resolv.conf.
	Servers []string
	// Timeout limits one try of one question. The default is 2.5 seconds.
	Timeout time.Duration
}

// Address checks a server's address, and adds port 53 if it has none.
func Address(server string) (string, error) {
	if addr, err := netip.ParseAddr(strings.Trim(server, "[]")); err == nil {
		return net.JoinHostPort(addr.String(), "53"), nil
	}
	if !strings.Contains(server, ":") {
		server += ":53"
	}
	host, port, err := net.SplitHostPort(server)
	if n, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || n == 0 || host == "" {
		return "", fmt.Errorf("%q is not a host or host:port", server)
	}
	return server, nil
}

// Discover returns what the domain serves.
func (r Resolver) Discover(ctx context.Context, domain string) (Result, error) {
	if len(r.Servers) == 0 {
		system, err := dns.ClientConfigFromFile(resolvConf)
		if err != nil || len(system.Servers) == 0 {
			return Result{}, errors.New(resolvConf + " names no resolver, and none is configured")
		}
		for _, server := range system.Servers {
			r.Servers = append(r.Servers, net.JoinHostPort(server, system.Port))
		}
	}
	apex := dns.CanonicalName(domain)
	names := namesToAsk(apex)

	// Names start in order and none is cancelled, so the first error is the same each time.
	answers, errs := make([][]dns.RR, len(names)), make([]error, len(names))
	skipped := make([]string, len(names))
	var failed atomic.Bool
	var group errgroup.Group
	group.SetLimit(parallel)
	for i := 0; i < len(names) && !failed.Load(); i++ {
		group.Go(func() error {
			answers[i], errs[i] = r.askName(ctx, names[i])
			if cause, ok := errors.AsType[declined](errs[i]); ok && names[i] != apex {
				skipped[i], errs[i] = remark(apex, ownerOf(names[i]), cause.Error()), nil
			} else if errs[i] != nil {
				failed.Store(true)
			}
			return errs[i]
		})
	}
	if group.Wait() != nil {
		return Result{}, cmp.Or(errs...)
	}
	skipped = slices.DeleteFunc(skipped, func(s string) bool { return s == "" })
	found, varying := withWildcards(apex, byOwner(names, answers))
	for _, wildcard := range varying {
		skipped = append(skipped, "any name with the same types as "+remark(apex, wildcard, "its values vary"))
	}
	return collect(domain, found, skipped)
}

// askName returns the records of this very name.
func (r Resolver) askName(ctx context.Context, name string) ([]dns.RR, error) {
	wanted := types
	if strings.HasPrefix(name, acmeChallenge+".") {
		wanted = []uint16{dns.TypeCNAME} // a TXT is left from a challenge, and would keep a solver from the name
	}
	var found []dns.RR
	isAlias := func(rr dns.RR) bool { return rr.Header().Rrtype == dns.TypeCNAME }
	isOther := func(rr dns.RR) bool {
		return !strings.EqualFold(rr.Header().Name, name) || !slices.Contains(wanted, rr.Header().Rrtype)
	}
	for _, recordType := range wanted {
		answers, err := r.ask(ctx, name, recordType)
		if err != nil {
			return nil, fmt.Errorf("looking up %s %s: %w", strings.TrimSuffix(name, "."), dns.Type(recordType), err)
		}
		answers = slices.DeleteFunc(answers, isOther)
		found = append(found, answers...)
		if slices.ContainsFunc(answers, isAlias) {
			break // further answers would be about its target, which may well be broken
		}
	}
	return found, nil
}

func (r Resolver) ask(ctx context.Context, name string, recordType uint16) (answers []dns.RR, err error) {
	for range tries {
		for _, server := range r.Servers {
			answers, err = r.exchange(ctx, server, name, recordType)
			if err == nil {
				return answers, nil
			}
		}
	}
	return nil, err
}

func (r Resolver) exchange(ctx context.Context, server, name string, recordType uint16) ([]dns.RR, error) {
	question := new(dns.Msg).SetQuestion(name, recordType).SetEdns0(udpSize, false)
	client := &dns.Client{Timeout: cmp.Or(r.Timeout, defaultTimeout)}
	reply, _, err := client.ExchangeContext(ctx, question, server)
	if reply != nil && reply.Truncated {
		client.Net = "tcp"
		reply, _, err = client.ExchangeContext(ctx, question, server)
	}
	switch {
	case err != nil:
		return nil, err
	case reply.Rcode == dns.RcodeServerFailure || reply.Rcode == dns.RcodeRefused:
		return nil, declined(reply.Rcode)
	case reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError:
		return nil, fmt.Errorf("the resolver answered %s", dns.RcodeToString[reply.Rcode])
	case reply.Truncated:
		return nil, errors.New("the answer was cut short")
	case isReferral(reply):
		return nil, errors.New("the resolver does not recurse: it referred to other servers")
	}
	return reply.Answer, nil
}

// isReferral tells "ask somebody else" from "there is none" (RFC 2308).
func isReferral(reply *dns.Msg) bool {
	has := func(recordType uint16) bool {
		return slices.ContainsFunc(reply.Ns, func(rr dns.RR) bool { return rr.Header().Rrtype == recordType })
	}
	return reply.Rcode == dns.RcodeSuccess && len(reply.Answer) == 0 && !reply.Authoritative && has(dns.TypeNS) &&
		!has(dns.TypeSOA)
}
