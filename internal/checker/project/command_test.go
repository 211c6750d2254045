package project

import (
	goflag "flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

// helps returns what the two common packages print for flags that are given as NAME=DEFAULT.
func helps(definitions string) []string {
	var text strings.Builder
	standard, posix := goflag.NewFlagSet("", goflag.ContinueOnError), pflag.NewFlagSet("", pflag.ContinueOnError)
	for definition := range strings.FieldsSeq(definitions) {
		name, value, _ := strings.Cut(definition, "=")
		if value == "true" || value == "false" {
			standard.Bool(name, value == "true", "Turns it on.\n--pprof-addr is another flag.")
		} else {
			standard.String(name, value, "Such as :1 (default is none).")
		}
	}
	standard.SetOutput(&text)
	standard.PrintDefaults()
	posix.AddGoFlagSet(standard)
	return []string{text.String(), posix.FlagUsages()}
}

// launch has a script stand in for the operator, and returns its arguments.
func launch(t *testing.T, p *Project, l Launch, help string) (Command, string) {
	t.Helper()
	l.Dir, l.WebhookPort, l.MetricsPort = t.TempDir(), 7443, 7080
	l.Program.Path = filepath.Join(l.Dir, "operator")
	script := "#!/bin/sh\ngrep -q server \"$KUBECONFIG\" && exit\ncat >&2 <<'END'\n" + help + "\nEND\nexit 2"
	if err := os.WriteFile(l.Program.Path, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	c, err := p.Command(t.Context(), l)
	if err != nil {
		t.Fatal(err)
	}
	return c, strings.ReplaceAll(strings.Join(c.Args[1:], " "), l.Dir, "DIR")
}

func TestServersStayOnLoopback(t *testing.T) {
	users := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(users, []byte("server: theirs"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", users) // the script tells nothing if it gets this one
	for name, test := range map[string]struct {
		flags, want string
		webhooks    bool
		notes       []string
	}{
		"go/v2": {
			flags: "enable-leader-election=false kubeconfig= master= metrics-addr=:8080",
			want:  "--kubeconfig=$(KUBECONFIG) --metrics-addr=127.0.0.1:7080",
		},
		"go/v4 with webhooks": {
			flags: "health-probe-bind-address=:8081 leader-elect=true metrics-bind-address=0 metrics-cert-path= " +
				"metrics-secure=true webhook-cert-name=tls.crt webhook-cert-path= webhook-port=9443",
			want: "--health-probe-bind-address=127.0.0.1:0 --leader-elect=false " +
				"--metrics-bind-address=127.0.0.1:7080 --metrics-secure=false " +
				"--webhook-cert-path=$(WEBHOOK_CERT_DIR) --webhook-port=7443",
			webhooks: true, notes: []string{"no flag for the host of its webhook server"},
		},
		"Cluster API's names": {
			flags: "diagnostics-address=:8443 health-addr=:9440 insecure-diagnostics=false " +
				"profiler-address= webhook-port=0",
			want: "--diagnostics-address=127.0.0.1:7080 --health-addr=127.0.0.1:0 --insecure-diagnostics=true",
		},
		"names of its own": {
			flags: "api=[::]:80 host=0.0.0.0 metricsAddr=:1 pprof-bind-address=localhost:6060 " +
				"webhook-bind-address=:9443",
			want: "--api=127.0.0.1:0 --host=127.0.0.1 --metricsAddr=127.0.0.1:7080 --pprof-bind-address=127.0.0.1:0 " +
				"--webhook-bind-address=127.0.0.1:7443",
			webhooks: true,
		},
		"addresses that it calls, and a port alone": {
			flags: "image=web:1 metrics-address=http://db:9090 metrics-port=8383 redis-addr=localhost:6379",
			notes: []string{"no flag for the address of its metrics", "--metrics-port cannot choose a host"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, help := range helps(test.flags) {
				p := &Project{Root: "."}
				c, got := launch(t, p, Launch{Webhooks: test.webhooks}, help)
				if got != test.want || c.WebhookPort != 7443 {
					t.Errorf("got %s\nwant %s\nfor:\n%s", got, test.want, help)
				}
				if reads := c.MetricsURL == "http://127.0.0.1:7080/metrics"; reads != strings.Contains(got, ":7080") {
					t.Errorf("the metrics are read from %q", c.MetricsURL)
				}
				expectNotes(t, p, test.notes...)
			}
		})
	}
}

func TestTheDeploymentsArguments(t *testing.T) {
	p := deployed.project(t)
	l := Launch{Deployment: p.Deployment(), Env: map[string]string{"T_IMAGE": "web:1"}, Webhooks: true}
	c, got := launch(t, p, l, helps("ca= config= image= leader-elect=false")[0])
	if want := "run --config=DIR/config-config.yaml --image=web:1 --leader-elect=false"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
	expectNotes(t, p, "left out: --gone", "--ca was left out")
	config, err := os.ReadFile(strings.TrimPrefix(c.Args[2], "--config="))
	const want = "health: healthProbeBindAddress: 127.0.0.1:0 kind: ControllerManagerConfig leaderElection: " +
		"leaderElect: false metrics: bindAddress: 127.0.0.1:7080 own: 1 webhook: host: 127.0.0.1 port: 7443"
	if got := strings.Join(strings.Fields(string(config)), " "); err != nil || got != want {
		t.Errorf("the config is %s: %v", got, err)
	}
}
