package cli

import (
	"context"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/settle/settle/internal/checker/report"
	"github.com/settle/settle/internal/checker/top"
	"github.com/settle/settle/internal/checker/top/audit"
	"github.com/settle/settle/internal/term"
)

func (a *app) topAudit(ctx context.Context, f *topFlags, args []string) (_ *report.Report, err error) {
	opts := audit.Options{
		Paths: f.auditLogs, Stdin: a.stdin, For: f.duration, Namespace: f.namespace,
		Timeline: f.output == string(report.HTML),
	}
	// The shell turns `--audit-log audit*.log` into one flag and many arguments.
	var types []string
	for _, arg := range args {
		info, err := os.Stat(arg)
		if arg == "-" || isLogName(arg) || err == nil && (!info.IsDir() || strings.ContainsAny(arg, "/-")) {
			opts.Paths = append(opts.Paths, arg)
		} else {
			types = append(types, arg)
		}
	}
	opts.Targets, err = top.ParseTargets(types)
	if err != nil {
		return nil, err
	}
	if ownsProcess {
		collectLessOften()
	}
	progress := term.NewProgress(a.stderr)
	defer progress.Done()
	opts.Progress = func(bytes int64) { progress.Update("Read %d MiB", bytes>>20) }
	return audit.Read(ctx, opts)
}

// collectLessOften spends on speed the memory that reading a log may take, unless the user has tuned the collector.
func collectLessOften() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(300)
		debug.SetMemoryLimit(220 << 20)
	}
}

// isLogName tells a mistyped file from a resource, for which it would silently pass.
func isLogName(arg string) bool {
	return filepath.IsAbs(arg) || slices.Contains([]string{".log", ".gz", ".json", ".jsonl"}, filepath.Ext(arg))
}
