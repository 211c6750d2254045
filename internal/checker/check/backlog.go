package check

import (
	"context"
	"time"
)

// awaitBacklog lets an operator work off the pokes. One with no queue to merge events runs a pass for each, and the
// reads of those passes would be taken for polling. poked is how long the pokes took.
func (r *run) awaitBacklog(ctx context.Context, poked time.Duration) error {
	if r.spinning {
		return nil // it was busy before the pokes, too
	}
	silent := r.silence()
	_, err := r.until(ctx, min(4*poked, time.Minute), func() bool {
		return silent() >= r.window(quietWindow) || r.foundFault()
	})
	return err
}
