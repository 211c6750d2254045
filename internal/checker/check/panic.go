package check

import (
	"context"
	"errors"
	"fmt"

	"github.com/settle/settle/internal/checker/diagnose"
)

// stage is a move in the life of a sample.
type stage int

const (
	creation stage = iota
	update
	deletion
)

// panicError says that the operator exited during a stage, or logged a panic.
type panicError struct {
	stage  stage
	exited bool
	// line is the one of its log that tells of it, if any does.
	line string
}

func (e *panicError) Error() string { return "the operator panicked" }

func asPanic(err error) *panicError {
	p, _ := errors.AsType[*panicError](err)
	return p
}

// survived takes the error of a stage. If the operator did not survive that, it resets the trials and says so.
func (r *run) survived(ctx context.Context, s stage, err error) error {
	p := &panicError{stage: s, exited: r.operator.alive() != nil}
	usual := diagnose.PanicText(firstPanic(r.testbed.fresh.Log))
	p.line = firstPanic(where(r.operator.notable.lines(), func(line string) bool {
		return diagnose.PanicText(line) != usual
	}))
	if ctx.Err() != nil || !p.exited && p.line == "" {
		return err
	}
	if err := r.resetTrials(ctx); err != nil {
		return err
	}
	return p
}

// confirmPanic makes an edit again, and reports it if the operator panics again.
func (r *run) confirmPanic(ctx context.Context, e *edit, first *panicError) error {
	_, err := r.runEdits(ctx, []*edit{e})
	p := asPanic(err)
	if p == nil || p.stage != first.stage {
		r.note("The operator exited or panicked once during %q, and did not when the trial was repeated.", r.phase)
	}
	if p == nil {
		return err
	}
	after, reproduce := e.String(), e.reproduce()
	switch {
	case p.stage != first.stage:
		return nil
	case p.stage == creation && e.forward != nil:
		after = "a create of the sample with " + e.forward.String()
		reproduce = fmt.Sprintf("Create the samples with the JSON patch %s on %s.", e.forward.Patch(), e.given.ref)
	case p.stage == creation:
		after, reproduce = "a create of the sample", "Apply the samples."
	case p.stage == deletion:
		after, reproduce = after+" and the deletion of the sample", reproduce+" Then delete the sample."
	}
	r.recordPanic(e.given, e.Path, after, reproduce, p)
	return nil
}

// recordPanic keeps one finding for each text of a panic and part of a spec, since many edits reach one fault.
func (r *run) recordPanic(s *sample, path, after, reproduce string, p *panicError) {
	fault := fmt.Sprint(s.doc.GVK.Kind, topField(path), diagnose.PanicText(p.line))
	if p.stage == deletion {
		fault = fmt.Sprint(s.doc.GVK.Kind, diagnose.PanicText(p.line))
	}
	if r.testbed.panics[fault] {
		return
	}
	r.testbed.panics[fault] = true
	f := judged(r, func(a *diagnose.Analyzer) diagnose.Finding { return a.Panic(s.ref, path, after, p.line, p.exited) })
	f.Writers = r.testbed.fresh.Writers()
	r.recordTrial(f, reproduce)
}
