// Package cli is the settle command: flags, wiring and output.
//
// Each system and each further command lives in a file of its own, and adds
// itself through [register]:
//
//	func init() {
//		register(func(a *app) {
//			var verbose bool // one per invocation, so tests can run side by side
//			a.addController(controller{
//				name:        "sites",
//				summary:     "deploy a web server for each Site",
//				addToScheme: sitev1.AddToScheme,
//				flags:       func(fs *pflag.FlagSet) { fs.BoolVar(&verbose, "site-verbose", false, "...") },
//				setup: func(ctx context.Context, mgr manager.Manager, opts *runOptions) error {
//					return site.Setup(mgr, site.Options{Selector: opts.selector, Verbose: verbose})
//				},
//			})
//			a.addPlanner(planner{kinds: ..., plan: ...})
//			a.addCommand(&cobra.Command{Use: "top", RunE: ...})
//		})
//	}
//
// Results go to a.stdout, and logs and progress to a.stderr. A command's
// context ends on Ctrl-C. It returns nil for exit code 0, [errFindings] for 1,
// and any other error, which is printed, for 2. Tests call [Run].
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/settle/settle/internal/kube/manifest"
	"github.com/settle/settle/internal/term"
)

// The exit codes, on which scripts rely.
const (
	exitOK       = 0
	exitFindings = 1
	exitFailure  = 2
)

// errFindings ends a command that did its job and has printed findings or differences.
var errFindings = errors.New("there are findings")

// app is one invocation of the command.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	controllers []controller
	planners    []planner
	commands    []*cobra.Command
}

var registered []func(*app)

// register has add called at the start of every invocation. Call it from init.
func register(add func(*app)) { registered = append(registered, add) }

func (a *app) addController(c controller)    { a.controllers = append(a.controllers, c) }
func (a *app) addPlanner(p planner)          { a.planners = append(a.planners, p) }
func (a *app) addCommand(cmd *cobra.Command) { a.commands = append(a.commands, cmd) }

// ownsProcess is false in a test, where a command must leave the runtime's settings alone.
var ownsProcess bool

// Main runs the process's command line and returns its exit code. The first
// interrupt asks the command to stop, and the second ends the process.
func Main() int {
	ownsProcess = true
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	return Run(ctx, pluginArgs(os.Args), os.Stdin, os.Stdout, os.Stderr)
}

// Run runs one command line, without the program's name, and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr}
	for _, add := range registered {
		add(a)
	}
	return a.execute(ctx, args)
}

func (a *app) execute(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return exitOK
	case errors.Is(err, errFindings):
		return exitFindings
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		fmt.Fprintln(a.stderr, "settle: interrupted")
	default:
		fmt.Fprintln(a.stderr, "settle:", term.SafeLines(strings.TrimSpace(err.Error())))
	}
	return exitFailure
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "settle",
		Short: "Kubernetes controllers that act on every real change, and on nothing else",
		Long: `Settle is a set of Kubernetes controllers that act on every real change and on
nothing else, and a checker for anybody else's controllers.

Exit codes: 0 success, 1 findings or differences, 2 the command could not do its job.`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(explainFlagError)
	root.AddCommand(a.runCommand(), a.crdsCommand(), a.planCommand(), a.versionCommand())
	root.AddCommand(a.commands...)

	// Left alone, cobra answers an unknown shell with its help and exit code 0.
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.RunE = func(*cobra.Command, []string) error {
			return errors.New("name a shell: bash, zsh, fish or powershell")
		}
	}
	return root
}

func explainFlagError(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var names []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
		if near := manifest.Closest(unknown.GetSpecifiedName(), names); near != "" {
			return fmt.Errorf("%w; did you mean --%s?", err, near)
		}
	}
	return fmt.Errorf("%w; see %q", err, cmd.CommandPath()+" --help")
}

// addFilenameFlag adds the -f flag, whose values go to [app.readManifests].
func addFilenameFlag(cmd *cobra.Command, paths *[]string, usage string) {
	cmd.Flags().StringArrayVarP(paths, "filename", "f", nil,
		usage+": a file, a folder, or - for standard input (repeatable)")
	_ = cmd.MarkFlagFilename("filename", "yaml", "yml", "json")
}

// readManifests reads the values of -f. Ctrl-C ends a wait for standard input.
func (a *app) readManifests(ctx context.Context, paths []string) ([]manifest.Document, error) {
	return interruptible(ctx, func() ([]manifest.Document, error) { return manifest.Read(a.stdin, paths...) })
}

// interruptible returns what read does, unless ctx ends first.
func interruptible[T any](ctx context.Context, read func() (T, error)) (none T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
