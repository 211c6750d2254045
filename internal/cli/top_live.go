package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/settle/settle/internal/checker/report"
	"github.com/settle/settle/internal/checker/top"
	"github.com/settle/settle/internal/checker/top/live"
	"github.com/settle/settle/internal/checker/top/metrics"
	"github.com/settle/settle/internal/checker/top/view"
	"github.com/settle/settle/internal/term"
)

// defaultWatch is how long a cluster is watched for a report, if --for does not say.
const defaultWatch = 30 * time.Second

func (a *app) topLive(ctx context.Context, f *topFlags, args []string) (_ *report.Report, err error) {
	i := slices.IndexFunc(args, func(arg string) bool {
		return arg == "-" || isLogName(arg) && !strings.Contains(arg[1:], "/") || filepath.IsAbs(arg)
	})
	if i >= 0 {
		return nil, fmt.Errorf("%q is no resource type; for a file use --audit-log %s", args[i], args[i])
	}
	opts := live.Options{Namespace: f.namespace, Selector: f.selector}
	opts.Targets, err = top.ParseTargets(args)
	if err != nil {
		return nil, err
	}
	cfg, fallback, err := f.cluster()
	if err != nil {
		return nil, err
	}
	if !f.allNamespaces {
		opts.Fallback = fallback
	}
	table := f.duration == 0 && f.output == string(report.Text) && term.IsTerminal(a.stdout)
	session := top.NewSession(top.Options{Diffs: table, Timeline: f.output == string(report.HTML)})
	watcher, err := live.Start(ctx, cfg, session, opts)
	if err != nil {
		return nil, err
	}
	defer watcher.Stop()
	if f.metricsAddress != "" {
		stop, err := a.serveTopMetrics(ctx, f.metricsAddress, watcher)
		if err != nil {
			return nil, err
		}
		defer stop()
	}
	subject := f.subject(cfg, args)
	if table {
		err = view.Run(ctx, watcher, subject)
	} else {
		a.watchForReport(ctx, f, watcher)
	}
	return watcher.Report(subject), err
}

// cluster loads the configuration as kubectl does, and returns the context's namespace too.
func (f *topFlags) cluster() (_ *rest.Config, namespace string, _ error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = f.kubeconfig, nil
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &f.overrides)
	cfg, err := loader.ClientConfig()
	if err == nil {
		namespace, _, err = loader.Namespace()
	}
	switch {
	case clientcmd.IsEmptyConfig(err):
		return nil, "", fmt.Errorf("%w, or read a log with --audit-log", errNoCluster)
	case err != nil:
		return nil, "", fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return cfg, namespace, nil
}

func (f *topFlags) subject(cfg *rest.Config, args []string) string {
	parts := append([]string{cmp.Or(f.overrides.CurrentContext, cfg.Host)}, args...)
	if f.namespace != "" {
		parts = append(parts, "-n", f.namespace)
	}
	if f.selector != "" {
		parts = append(parts, "-l", f.selector)
	}
	return strings.Join(parts, " ")
}

// watchForReport waits until the time is up. An interrupt ends the wait, and the report is still printed.
func (a *app) watchForReport(ctx context.Context, f *topFlags, watcher *live.Watcher) {
	length, until := f.duration, "until interrupted"
	if length == 0 && f.metricsAddress == "" {
		length = defaultWatch
	}
	if length > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, length)
		defer cancel()
		until = "for " + length.String()
	}
	fmt.Fprintf(a.stderr, "Watching %s %s.\n", report.Count(watcher.Status().Watching, "kind"), until)
	<-ctx.Done()
}

func (a *app) serveTopMetrics(ctx context.Context, address string, watcher *live.Watcher) (stop func(), _ error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("serving metrics: %w", err)
	}
	server := &http.Server{Handler: metrics.Handler(watcher), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // it ends only with Close
	fmt.Fprintf(a.stderr, "Serving http://%s/metrics\n", listener.Addr())
	return func() { _ = server.Close() }, nil
}
