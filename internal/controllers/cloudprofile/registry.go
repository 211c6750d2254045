package cloudprofile

import (
	"context"
	"strings"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/internal/kube/errtext"
)

type tagQuery struct {
	oci.Query
	pushTimes bool
}

func listTags(scanner *oci.Scanner) func(context.Context, tagQuery) (*render.Listing, error) {
	return func(ctx context.Context, q tagQuery) (listing *render.Listing, err error) {
		listing = &render.Listing{}
		// Times come first. The other way round, a collected tag that is deleted in
		// between would be listed with no age, and so come back for one poll.
		if q.pushTimes {
			if listing.Pushed, err = scanner.PushTimes(ctx, q.Repository); err != nil {
				listing.PushedError = errtext.Stable(err)
			}
		}
		listing.Tags, err = scanner.Scan(ctx, q.Query)
		return listing, err
	}
}

func (r *sourceReader) askRegistry(ctx context.Context, update v1alpha1.MachineImageUpdate) render.ImageAnswer {
	what, source := "image "+update.ImageName, update.Source.OCI
	repository, err := r.repository(ctx, source.OCIRepository)
	if !r.ok(what, err) {
		return render.ImageAnswer{}
	}
	q := tagQuery{
		Query:     oci.Query{Repository: repository, Include: anyOf(source.IncludeTags), Exclude: anyOf(source.ExcludeTags)},
		pushTimes: render.AgeSource(r.profile.Spec.GarbageCollection, update) == v1alpha1.AgeFromKeppel,
	}
	q.Selector = render.SelectTags(&r.profile.Spec, update, r.usage, r.capabilities)
	request := r.profile.Annotations[v1alpha1.RecheckAnnotation]
	if request != "" && request != r.profile.Status.Handled.Recheck {
		r.rechecked = append(r.rechecked, q)
		q.Recheck = request
	}
	listing, err := get(r, r.tags, q)
	err = r.explainAnonymous(ctx, source.OCIRepository, err)
	return render.ImageAnswer{Listing: listing, Current: r.ok(what, err)}
}

func anyOf(patterns []string) string {
	if len(patterns) == 0 {
		return ""
	}
	return "(?:" + strings.Join(patterns, ")|(?:") + ")"
}
