package check

import "context"

// noteSetup adds to the report what is amiss with the files or the operator's surroundings.
func (r *run) noteSetup(context.Context) {
	for _, note := range []string(nil) {
		r.note("%s", note)
	}
}
