package records

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"github.com/settle/settle/api/dns/v1alpha1"
)

var paramKeys = map[string]dns.SVCBKey{
	"mandatory": dns.SVCB_MANDATORY, "alpn": dns.SVCB_ALPN, "no-default-alpn": dns.SVCB_NO_DEFAULT_ALPN,
	"port": dns.SVCB_PORT, "ipv4hint": dns.SVCB_IPV4HINT, "ech": dns.SVCB_ECHCONFIG, "esnikeys": dns.SVCB_ECHCONFIG,
	"ipv6hint": dns.SVCB_IPV6HINT, "dohpath": dns.SVCB_DOHPATH, "ohttp": dns.SVCB_OHTTP, tlsGroupsName: tlsGroupsKey,
}

// miekg/dns has no name for this key.
const tlsGroupsName, tlsGroupsKey = "tls-supported-groups", dns.SVCBKey(9)

// service adds the fields of an SVCB or HTTPS record, with parameters in the order of their numbers.
func (v *value) service(r *v1alpha1.SVCBRecord) {
	v.number("priority", r.Priority, math.MaxUint16)
	v.text("target", cmp.Or(strings.TrimSpace(r.Target), "."), orRoot(target))
	if r.Priority == 0 {
		return
	}
	params := map[dns.SVCBKey]string{}
	for _, name := range slices.Sorted(maps.Keys(r.Params)) {
		key, err := paramKey(name)
		if _, twice := params[key]; twice && err == nil {
			err = errors.New("it is given twice")
		}
		text, textErr := paramText(name, r.Params[name])
		if err = cmp.Or(err, textErr); err != nil {
			v.fail(fmt.Errorf("params %.80q: %w", name, err))
		}
		// A key that means nothing without a value is left out, as Datum's operator does.
		if text != "" || key == dns.SVCB_NO_DEFAULT_ALPN || key > dns.SVCB_DOHPATH {
			params[key] = text
		}
	}
	for _, key := range slices.Sorted(maps.Keys(params)) {
		v.text("params."+paramName(key), params[key], func(string) (string, error) {
			if key == dns.SVCB_NO_DEFAULT_ALPN {
				return paramName(key), nil
			}
			spelled, err := paramValue(key, params[key], params)
			return paramName(key) + "=" + spelled, err
		})
	}
}

// paramText returns the text of a parameter. For a key that PowerDNS 4.7 knows only by number, that is its bytes.
func paramText(name, written string) (string, error) {
	text := strings.Join(textOf(written), "")
	switch strings.ToLower(strings.TrimSpace(name)) {
	case dns.SVCB_OHTTP.String():
		if text != "" {
			return "", errors.New("it takes no value")
		}
	case tlsGroupsName:
		return packGroups(text)
	}
	return text, nil
}

// TLSGroups returns the value of key9 for a list of tls-supported-groups.
func TLSGroups(list string) (string, error) {
	data, err := packGroups(list)
	return quote(data), err
}

func packGroups(list string) (string, error) {
	var data []byte
	for item := range strings.SplitSeq(list, ",") {
		group, err := strconv.ParseUint(strings.TrimSpace(item), 10, 16)
		if err != nil {
			return "", errors.New("it must list numbers from 0 to 65535, as 29,23 does")
		}
		data = binary.BigEndian.AppendUint16(data, uint16(group))
	}
	return string(data), nil
}

func paramKey(name string) (dns.SVCBKey, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	if key, ok := paramKeys[name]; ok {
		return key, nil
	}
	digits, numbered := strings.CutPrefix(name, "key")
	n, err := strconv.ParseUint(digits, 10, 16)
	if !numbered || err != nil || n <= uint64(dns.SVCB_IPV6HINT) || n == math.MaxUint16 {
		return 0, errors.New("use mandatory, alpn, no-default-alpn, port, ipv4hint, ech, ipv6hint, dohpath, ohttp, " +
			"tls-supported-groups, or key7 to key65534")
	}
	return dns.SVCBKey(n), nil
}

// paramName numbers the keys that PowerDNS 4.7 has no name for.
func paramName(key dns.SVCBKey) string {
	if key <= dns.SVCB_IPV6HINT {
		return key.String()
	}
	return fmt.Sprintf("key%d", key)
}

func paramValue(key dns.SVCBKey, text string, all map[dns.SVCBKey]string) (string, error) {
	switch key {
	case dns.SVCB_MANDATORY:
		return mandatory(text, all)
	case dns.SVCB_ALPN:
		return spellEach(text, protocolID)
	case dns.SVCB_PORT:
		port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
		if err != nil {
			return "", errors.New("it must be a number from 0 to 65535")
		}
		return strconv.FormatUint(port, 10), nil
	case dns.SVCB_IPV4HINT:
		return hints(text, ipv4)
	case dns.SVCB_IPV6HINT:
		return hints(text, ipv6Hint)
	case dns.SVCB_ECHCONFIG:
		config, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
		if err != nil {
			return "", errors.New("it is not base64")
		}
		return quote(base64.StdEncoding.EncodeToString(config)), nil
	case tlsGroupsKey:
		return quote(text), nil
	default:
		if strings.ContainsAny(text, ";()") {
			return "", errors.New("PowerDNS can store no semicolon and no parenthesis in a parameter")
		}
		return quote(text), nil
	}
}

func mandatory(list string, all map[dns.SVCBKey]string) (string, error) {
	var keys []dns.SVCBKey
	for name := range strings.SplitSeq(list, ",") {
		key, err := paramKey(name)
		if _, given := all[key]; err != nil || !given || key == dns.SVCB_MANDATORY {
			return "", fmt.Errorf("%.80q is not one of the other params", name)
		}
		keys = append(keys, key)
	}
	slices.Sort(keys)
	var names []string
	for _, key := range slices.Compact(keys) {
		names = append(names, paramName(key))
	}
	return strings.Join(names, ","), nil
}

func protocolID(id string) (string, error) {
	odd := func(c rune) bool { return !isAlphanumeric(c) && !strings.ContainsRune("-./_", c) }
	if id == "" || len(id) > maxString || strings.ContainsFunc(id, odd) {
		return "", errors.New("it must list protocols, as h2,h3 does")
	}
	return id, nil
}

// hints refuses PowerDNS's own "auto". Before 5.0, on LMDB, it stores that and can then no longer read the zone.
func hints(list string, spell formatter) (string, error) {
	if list == "auto" {
		return "", errors.New("it must list addresses; auto is not supported")
	}
	return spellEach(list, spell)
}

func ipv6Hint(s string) (string, error) {
	if addr, err := netip.ParseAddr(s); err == nil && addr.Is4In6() {
		return "", errors.New("an IPv4 address belongs in ipv4hint")
	}
	return ipv6(s)
}

func spellEach(list string, spell formatter) (_ string, err error) {
	items := strings.Split(list, ",")
	for i, item := range items {
		if items[i], err = spell(strings.TrimSpace(item)); err != nil {
			return "", err
		}
	}
	return strings.Join(items, ","), nil
}
