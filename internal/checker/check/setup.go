package check

import (
	"cmp"
	"strings"
)

// noteSetup adds to the report what is amiss with the files or the operator's surroundings.
func (r *run) noteSetup() {
	for _, note := range r.Notes {
		r.note("%s", note)
	}
	for _, s := range where(r.parentSamples(), func(s *sample) bool { return s.admitted }) {
		r.noteMissing(s)
	}
	if r.operator.process == nil {
		return
	}
	if open := r.operator.meter.exposed(); len(open) > 0 {
		r.note("The operator listened on %s, which other machines can reach. Have it bind to 127.0.0.1.",
			strings.Join(open, " and "))
	}
}

// noteMissing comes last in a run, since a sample may as well name a Secret for the operator to create.
func (r *run) noteMissing(s *sample) {
	var absent []string
	r.rec.locked(func() { absent = r.rec.analyzer.Dangling(s.object.Object["spec"], cmp.Or(s.namespace, r.Namespace)) })
	for _, name := range absent {
		r.note("%v", s.doc.Errorf("it names the %s, which does not exist. If the operator reads it, add one with "+
			"test values to the samples, and to their kustomization if they have one.", name))
	}
}
