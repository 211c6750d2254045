package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"sync/atomic"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/settle/settle/internal/kube/redact"
	"github.com/settle/settle/internal/term"
)

// logFlags are controller-runtime's --zap-* flags.
type logFlags struct {
	options zap.Options
	flags   *pflag.FlagSet
}

func (f *logFlags) bind(fs *pflag.FlagSet) {
	goFlags := flag.NewFlagSet("", flag.ContinueOnError)
	f.options.BindFlags(goFlags)
	fs.AddGoFlagSet(goFlags)
	f.flags = fs
	for name, usage := range map[string]string{
		"zap-devel":   "true logs debug lines too, and false logs JSON (default: text, from level info)",
		"zap-encoder": "`format` of the log: console or json",
		"zap-log-level": "lowest `level` to log: debug, info, error, or a number for more detail, " +
			"of which 7 gives the most",
		"zap-stacktrace-level": "lowest `level` that gets a stack trace: info, error or panic (default panic)",
		"zap-time-encoding":    "`format` of times: epoch, millis, nanos, iso8601, rfc3339 or rfc3339nano (default rfc3339)",
	} {
		fs.Lookup(name).Usage = usage
	}
}

// newLogger returns the logger that the flags describe.
func (a *app) newLogger(f *logFlags) logr.Logger {
	options := f.options
	options.DestWriter = zapcore.Lock(zapcore.AddSync(escapingWriter{a.stderr}))
	if options.StacktraceLevel == nil {
		options.StacktraceLevel = zapcore.PanicLevel
	}
	if !f.flags.Changed("zap-devel") && !f.flags.Changed("zap-encoder") {
		_ = f.flags.Lookup("zap-encoder").Value.Set("console")
		options.NewEncoder = f.options.NewEncoder
	}
	return logr.New(filterSink{zap.New(zap.UseFlagOptions(&options)).GetSink()})
}

// filterSink logs at debug level what libraries call errors, but comes of our own
// stopping: requests that were under way, and the Lease that we give up. It
// also turns off the levels at which they would log Secrets, and keeps a message on its line.
type filterSink struct{ logr.LogSink }

func (s filterSink) Enabled(level int) bool {
	return level <= redact.MaxLogLevel && s.LogSink.Enabled(level)
}

func (s filterSink) Info(level int, msg string, keysAndValues ...any) {
	s.LogSink.Info(level, term.Safe(msg), keysAndValues...)
}

func (s filterSink) Error(err error, msg string, keysAndValues ...any) {
	// controller-runtime has no error value for this.
	leaseReleased := msg == "error received after stop sequence was engaged" && err != nil &&
		err.Error() == "leader election lost"
	if !leaseReleased && !errors.Is(err, context.Canceled) {
		s.LogSink.Error(err, term.Safe(msg), keysAndValues...)
	} else if s.Enabled(1) {
		s.Info(1, msg, append([]any{"reason", err.Error()}, keysAndValues...)...)
	}
}

func (s filterSink) WithName(name string) logr.LogSink { return filterSink{s.LogSink.WithName(name)} }

func (s filterSink) WithValues(keysAndValues ...any) logr.LogSink {
	return filterSink{s.LogSink.WithValues(keysAndValues...)}
}

// escapingWriter escapes, as JSON does, the control characters that zap leaves in a line's values:
// all those above ASCII's first 32.
type escapingWriter struct{ io.Writer }

func (w escapingWriter) Write(line []byte) (int, error) {
	escaped := make([]byte, 0, len(line))
	for _, r := range string(line) {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			escaped = utf8.AppendRune(escaped, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	_, err := w.Writer.Write(escaped)
	return len(line), err
}

// libraryLog receives what client-go and controller-runtime log globally. They
// take a logger only once, and not safely later, so they get one that forwards.
var libraryLog atomic.Pointer[logr.Logger]

func init() {
	log := logr.New(forwardingSink{func(l logr.Logger) logr.Logger { return l }})
	ctrllog.SetLogger(log)
	klog.SetLoggerWithOptions(log, klog.ContextualLogger(true))
}

// logLibrariesTo shows the libraries' logs until stop is called. They are
// discarded otherwise.
func logLibrariesTo(log logr.Logger) (stop func()) {
	libraryLog.Store(&log)
	return func() { libraryLog.CompareAndSwap(&log, nil) }
}

type forwardingSink struct {
	derive func(logr.Logger) logr.Logger
}

func (s forwardingSink) target() logr.Logger {
	if log := libraryLog.Load(); log != nil {
		return s.derive(*log)
	}
	return logr.Discard()
}

func (forwardingSink) Init(logr.RuntimeInfo) {}

func (forwardingSink) Enabled(level int) bool {
	log := libraryLog.Load()
	return log != nil && log.V(level).Enabled()
}

func (s forwardingSink) Info(level int, msg string, keysAndValues ...any) {
	s.target().V(level).Info(msg, keysAndValues...)
}

func (s forwardingSink) Error(err error, msg string, keysAndValues ...any) {
	s.target().Error(err, msg, keysAndValues...)
}

func (s forwardingSink) WithName(name string) logr.LogSink {
	return forwardingSink{func(l logr.Logger) logr.Logger { return s.derive(l).WithName(name) }}
}

func (s forwardingSink) WithValues(keysAndValues ...any) logr.LogSink {
	return forwardingSink{func(l logr.Logger) logr.Logger { return s.derive(l).WithValues(keysAndValues...) }}
}
