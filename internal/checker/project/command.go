package project

import (
	"cmp"
	"context"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Launch is what is known of a run before the program is asked for its flags.
type Launch struct {
	Program Program
	// Dir is a temporary folder.
	Dir        string
	Deployment Deployment
	Env        map[string]string
	// Webhooks says whether the server will call the operator.
	Webhooks bool
	// WebhookPort and MetricsPort are the user's choices, or 0.
	WebhookPort, MetricsPort int
}

// Command is how to run the operator. $(KUBECONFIG) and $(WEBHOOK_CERT_DIR) stand in its arguments.
type Command struct {
	Args []string
	// Env is added to the environment. It has a home folder without the user's kubeconfig.
	Env []string
	// WebhookPort is 0, and MetricsURL is empty, if they are not known.
	WebhookPort int
	MetricsURL  string
}

const helpTimeout = 20 * time.Second

// Command gives the program the Deployment's arguments, but no leader election, and its servers on loopback.
func (p *Project) Command(ctx context.Context, l Launch) (Command, error) {
	home := filepath.Join(l.Dir, "home")
	if err := os.MkdirAll(home, 0o700); err != nil {
		return Command{}, err
	}
	c := Command{Args: []string{l.Program.Path}, Env: append(Variables(l.Env), "HOME="+home, "USERPROFILE="+home)}
	args := l.Deployment.arguments(l.Env)
	for len(args) > 0 && !strings.HasPrefix(args[0], "-") { // a subcommand
		c.Args, args = append(c.Args, args[0]), args[1:]
	}
	flags, err := p.askForFlags(ctx, c, l.Dir)
	if err != nil {
		return Command{}, err
	}
	if unknown := setFlags(flags, args); len(unknown) > 0 {
		p.note("%s has flags that the operator's --help does not list, and they were left out: %s.",
			l.Deployment.File, strings.Join(unknown, ", "))
	}
	s := servers{Launch: l}
	if err := s.choosePorts(); err != nil {
		return Command{}, err
	}
	for _, f := range flags {
		s.confine(f)
		if err := p.replaceMount(f, &s); err != nil {
			return Command{}, err
		}
		c.Args = append(c.Args, f.args()...)
	}
	p.noteOpenServers(&s)
	c.WebhookPort, c.MetricsURL = cmp.Or(l.WebhookPort, l.Deployment.WebhookPort()), s.metricsURL
	if s.webhookPortSet {
		c.WebhookPort = s.WebhookPort
	}
	return c, nil
}

// Variables returns an environment as NAME=value, in order.
func Variables(env map[string]string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+env[name])
	}
	return list
}

// arguments returns what follows the program's name, unless the container runs a script.
func (d Deployment) arguments(env map[string]string) (args []string) {
	words := d.container.Args
	if command := d.container.Command; len(command) > 0 {
		if slices.Contains([]string{"sh", "bash"}, filepath.Base(command[0])) {
			return nil
		}
		words = slices.Concat(command[1:], words)
	}
	for _, word := range words {
		args = append(args, expand(word, env))
	}
	return args
}

// askForFlags runs the program with --help. One that ignores that finds a kubeconfig with no cluster.
func (p *Project) askForFlags(ctx context.Context, c Command, dir string) ([]*flag, error) {
	empty, log := filepath.Join(dir, "no-cluster"), filepath.Join(dir, "help.log")
	if err := os.WriteFile(empty, []byte("{apiVersion: v1, kind: Config}"), 0o600); err != nil {
		return nil, err
	}
	cmd := exec.Command(c.Args[0], slices.Concat(c.Args[1:], []string{"--help"})...)
	cmd.Dir = p.Root
	cmd.Env = slices.Concat(cmd.Environ(), c.Env,
		[]string{"KUBECONFIG=" + empty, "KUBERNETES_SERVICE_HOST=", "KUBERNETES_MASTER=", "TMPDIR=" + dir})
	limited, cancel := context.WithTimeout(ctx, helpTimeout)
	defer cancel()
	_ = run(limited, cmd, log, func() {}) // asking for help often ends with status 2
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	help, err := os.ReadFile(log)
	return parseHelp(string(help)), err
}
