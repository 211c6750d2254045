package project

import (
	"net"
	"regexp"
	"slices"
	"strings"
)

const loopback = "127.0.0.1"

// flag is one of the operator's flags.
type flag struct {
	name string
	// value is the default, until it is set.
	value        string
	boolean, set bool
	// earlier holds the values before the last of a flag that is repeated.
	earlier []string
}

var (
	// flagLine matches how the packages flag, pflag, kingpin and urfave/cli begin to describe a flag.
	flagLine = regexp.MustCompile(`^ {1,8}(?:-\w, )?--?(?:\[no-\])?(\w[\w.-]*)(?:([ =])(\S+))?`)
	// defaultValue matches a default, which the usage text may mention as well, before the real one.
	defaultValue = regexp.MustCompile(`\(default:? "?([^"()]*)"?\)\s*$`)
)

// parseHelp returns the flags that a program's help lists.
func parseHelp(help string) (flags []*flag) {
	for line := range strings.Lines(help) {
		if m := flagLine.FindStringSubmatch(line); m != nil {
			f := &flag{name: m[1], boolean: m[2] == ""}
			if m[2] == "=" {
				f.value = strings.Trim(m[3], `"`)
			}
			flags = append(flags, f)
		}
		if m := defaultValue.FindStringSubmatch(line); m != nil && len(flags) > 0 {
			flags[len(flags)-1].value = m[1]
		}
	}
	return flags
}

// setFlags takes in a container's arguments, and returns those that are no flag of the program.
func setFlags(flags []*flag, args []string) (unknown []string) {
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		name, value, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		i := slices.IndexFunc(flags, func(f *flag) bool { return f.name == name })
		if !strings.HasPrefix(arg, "-") {
			continue // the value of an unknown flag
		}
		if i < 0 {
			unknown = append(unknown, "--"+name)
			continue
		}
		f := flags[i]
		switch {
		case !hasValue && (f.boolean || len(args) == 0):
			value = "true"
		case !hasValue:
			value, args = args[0], args[1:]
		}
		if f.set {
			f.earlier = append(f.earlier, f.value)
		}
		f.value, f.set = value, true
	}
	return unknown
}

func (f *flag) override(value string) { f.value, f.set, f.earlier = value, true, nil }

func (f *flag) args() (args []string) {
	if !f.set {
		return nil
	}
	for _, value := range append(slices.Clone(f.earlier), f.value) {
		args = append(args, "--"+f.name+"="+value)
	}
	return args
}

// is reports whether the name, without case and separators, matches a pattern.
func (f *flag) is(pattern *regexp.Regexp) bool {
	return pattern.MatchString(strings.ToLower(separators.Replace(f.name)))
}

var (
	separators = strings.NewReplacer("-", "", "_", "", ".", "")

	leaderElection = regexp.MustCompile(`^(enable)?leaderelect(ion)?(enabled?)?$`)
	kubeconfig     = regexp.MustCompile(`^kubeconfig(path|file)?$`)
	metricsServer  = regexp.MustCompile(`^(metrics?|diagnostics)(bind|listen|server)?addr(ess)?$`)
	metricsSecure  = regexp.MustCompile(`^(metricssecure|securemetrics)$`)
	metricsPlain   = regexp.MustCompile(`^insecurediagnostics$`)
	webhookPort    = regexp.MustCompile(`^webhooks?(server)?(bind|listen)?port$`)
	webhookAddress = regexp.MustCompile(`^webhooks?(server)?(bind|listen)?(addr|address|host)$`)
	webhookCertDir = regexp.MustCompile(`^(webhooks?(server)?(tls)?certs?(dir|path)|(tls)?certs?dir)$`)
	// serverAddress is a flag that surely says where to listen, whatever host it has.
	serverAddress = regexp.MustCompile(`(bind|listen)(addr|address|host)$|^(health|probe|pprof|profil).*addr(ess)?$`)
	// serverPort is one that gives no say over the host.
	serverPort = regexp.MustCompile(`^(metrics?|health|probe|pprof|profil).*port$`)
)

// onLoopback returns what to give a flag so that its server is out of the network's reach, if the flag is about a
// server that is on. The system picks the port, so that two checks do not collide.
func (f *flag) onLoopback() (value string, ok bool) {
	host, port, err := net.SplitHostPort(f.value)
	if err != nil { // a host alone, or off
		return loopback, everywhere(f.value) && f.value != "" || f.is(serverAddress) && net.ParseIP(f.value) != nil
	}
	if strings.Trim(port, "0123456789") != "" || port == "" {
		return "", false
	}
	return loopback + ":0", everywhere(host) || f.is(serverAddress) || f.is(metricsServer)
}

func everywhere(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }
