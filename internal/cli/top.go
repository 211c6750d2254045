package cli

import (
	"errors"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/settle/settle/internal/checker/report"
)

func init() {
	register(func(a *app) { a.addCommand(a.topCommand()) })
}

var topFormats = []string{string(report.Text), string(report.JSON), string(report.HTML)}

type topFlags struct {
	auditLogs                   []string
	duration                    time.Duration
	output, namespace, selector string
	allNamespaces               bool
	kubeconfig, metricsAddress  string
	overrides                   clientcmd.ConfigOverrides
}

func (a *app) topCommand() *cobra.Command {
	var f topFlags
	cmd := &cobra.Command{
		Use:   "top [TYPE[/NAME]]... [--audit-log PATH]... [flags]",
		Short: "See what is churning in a live cluster or an audit log, and why",
		Long: `Names the objects that keep changing, their fields, their writers and the cause.
It only reads.

On a terminal it shows a live table of every kind that you may watch. With --for,
with -o or without a terminal it prints a report. An audit log also shows what a
watch cannot: writes that change nothing, and retries without back-off.

Exit codes: 0 quiet, 1 findings, 2 inconclusive or it could not run.`,
		Example: `  settle top
  settle top deploy,configmaps -n shop --for 1m
  settle top --audit-log /var/log/kubernetes/audit*.log* -o html > churn.html`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.validate(cmd); err != nil {
				return err
			}
			run := a.topLive
			if len(f.auditLogs) > 0 {
				run = a.topAudit
			}
			result, err := run(cmd.Context(), &f, args)
			if err != nil {
				return err
			}
			return conclude(result, result.Write(a.stdout, report.Format(f.output)))
		},
	}
	fs := cmd.Flags()
	fs.StringArrayVar(&f.auditLogs, "audit-log", nil,
		"read this audit log instead of a cluster: a file, a folder, or - for standard input (repeatable)")
	fs.DurationVar(&f.duration, "for", 0,
		"watch for this long, then print a report (default 30s where there is no live table)")
	addOutputFlag(cmd, &f.output, topFormats)
	fs.StringVarP(&f.namespace, "namespace", "n", "", "only this namespace (default: all)")
	fs.BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "all namespaces, even if -n is given")
	fs.StringVarP(&f.selector, "selector", "l", "", "only objects with these labels, such as app=web,tier!=db")
	fs.StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig file (default $KUBECONFIG, or else ~/.kube/config)")
	fs.StringVar(&f.overrides.CurrentContext, "context", "", "the kubeconfig's context to use")
	fs.StringVar(&f.overrides.Context.Cluster, "cluster", "", "the kubeconfig's cluster to use")
	fs.StringVar(&f.overrides.Context.AuthInfo, "user", "", "the kubeconfig's user to use")
	fs.StringVar(&f.overrides.AuthInfo.Impersonate, "as", "", "the user to impersonate")
	fs.StringArrayVar(&f.overrides.AuthInfo.ImpersonateGroups, "as-group", nil, "a group to impersonate (repeatable)")
	fs.StringVar(&f.metricsAddress, "metrics-bind-address", "0",
		"serve the findings to Prometheus at this address, such as :8080, until interrupted; 0 is off")
	return cmd
}

func (f *topFlags) validate(cmd *cobra.Command) error {
	if cmd.Flags().Changed("for") && f.duration <= 0 {
		return errors.New("--for must be longer than zero, such as 1m")
	}
	if f.allNamespaces {
		f.namespace = ""
	}
	if f.metricsAddress == "0" {
		f.metricsAddress = ""
	}
	switch {
	case len(f.auditLogs) > 0 && f.selector != "":
		return errors.New("-l needs a live cluster: most audit events do not have the object's labels")
	case len(f.auditLogs) > 0 && f.metricsAddress != "":
		return errors.New("--metrics-bind-address needs a live cluster, not --audit-log")
	}
	return nil
}

// pluginArgs returns the arguments of a command line. kubectl runs kubectl-settle for `kubectl settle`,
// which needs nothing more, and kubectl-settle_top for `kubectl settle-top`, which implies the command.
func pluginArgs(commandLine []string) []string {
	name := strings.TrimSuffix(filepath.Base(commandLine[0]), ".exe")
	if name == "kubectl-settle_top" || name == "kubectl-settle-top" {
		return append([]string{"top"}, commandLine[1:]...)
	}
	return commandLine[1:]
}
