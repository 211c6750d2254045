package cloudprofile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/settle/settle/api/cloudprofile/v1alpha1"
	"github.com/settle/settle/internal/controllers/cloudprofile/glance"
	"github.com/settle/settle/internal/controllers/cloudprofile/oci"
	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/poll"
)

const (
	defaultPollInterval = 5 * time.Minute
	// fetchTimeout bounds a whole scan. Each request has a time-out of its own, and
	// a scan that runs out of time keeps what it has fetched.
	fetchTimeout = 10 * time.Minute
)

// sources polls the outside services for all profiles, which share equal queries.
type sources struct {
	tags       *poll.Poller[tagQuery, *render.Listing]
	regions    *poll.Poller[glance.Query, []glance.Image]
	kubernetes *poll.Poller[kubernetesQuery, []oci.KubernetesVersion]
	tagNames   *poll.Poller[oci.Repository, []string]

	secretEdits secretEdits

	// These are those of [Options].
	capabilities bool
	restoreGrace time.Duration
}

type kubernetesQuery struct {
	repository oci.Repository
	provider   string
}

func newSources(options Options) *sources {
	opts := options.Scanner
	opts.PollInterval = cmp.Or(opts.PollInterval, defaultPollInterval)
	scanner, interval, timeout := oci.NewScanner(opts), opts.PollInterval, poll.Timeout(fetchTimeout)
	component := func(ctx context.Context, q kubernetesQuery) ([]oci.KubernetesVersion, error) {
		return scanner.KubernetesVersions(ctx, q.repository, q.provider)
	}
	return &sources{
		tags: poll.New(interval, listTags(scanner), timeout, poll.Named("oci")).
			ByHost(func(q tagQuery) string { return q.Registry }),
		regions: poll.New(interval, glance.NewClient().List, timeout, poll.Named("glance")).
			ByHost(func(q glance.Query) string { return q.AuthURL }),
		kubernetes: poll.New(interval, component, timeout, poll.Named("ocm")).
			ByHost(func(q kubernetesQuery) string { return q.repository.Registry }),
		tagNames: poll.New(interval, scanner.TagNames, timeout, poll.Named("oci-tags")).
			ByHost(func(q oci.Repository) string { return q.Registry }),

		secretEdits:  secretEdits{seen: map[v1alpha1.SecretReference]editedValue{}},
		capabilities: options.Capabilities, restoreGrace: cmp.Or(options.RestoreGrace, DefaultRestoreGrace),
	}
}

// answers are what the sources of one profile have said so far.
type answers struct {
	images     []render.ImageAnswer
	kubernetes render.KubernetesAnswer
	// errs name each source that has failed, or not answered yet.
	errs    []error
	pending bool
	// failures are the texts of errs, by image. Kubernetes has the name "".
	failures map[string][]string
	// rechecked are the queries that were asked with a request to recheck.
	rechecked []tagQuery
}

// sourceReader collects the answers for one profile.
type sourceReader struct {
	answers
	*sources
	inputs
	confirmedOnly bool
	// image is that whose source is being asked, or "" for Kubernetes.
	image string
}

// ask never waits for a source, and asks none that is paused.
func (s *sources) ask(ctx context.Context, in inputs, confirmedOnly bool) answers {
	m, r := in.profile, &sourceReader{sources: s, inputs: in, confirmedOnly: confirmedOnly}
	r.failures = map[string][]string{}
	for _, update := range m.Spec.MachineImageUpdates {
		r.image = update.ImageName
		var answer render.ImageAnswer
		switch {
		case update.Paused, m.Spec.MachineImagesPaused, in.offline:
		case update.Source.OCI != nil:
			answer = r.askRegistry(ctx, update)
		default:
			answer = r.askGlance(ctx, "image "+update.ImageName, update.Source.Glance)
		}
		r.images = append(r.images, answer)
	}
	if update := m.Spec.KubernetesUpdate; update != nil && !in.offline {
		r.image = ""
		r.answers.kubernetes = r.askKubernetes(ctx, update)
	}
	return r.answers
}

func (r *sourceReader) askKubernetes(ctx context.Context, update *v1alpha1.KubernetesUpdate) render.KubernetesAnswer {
	const what = "Kubernetes versions"
	var answer render.KubernetesAnswer
	spec := *cmp.Or(update.OCI, &update.LandscapeSetup.OCI)
	repository, err := r.repository(ctx, spec)
	switch {
	case !r.ok(what, err):
		return answer
	case update.OCI != nil:
		answer.Tags, err = get(r, r.tagNames, repository)
	default:
		answer.Versions, err = get(r, r.sources.kubernetes, kubernetesQuery{repository, update.LandscapeSetup.Provider})
	}
	answer.Current = r.ok(what, r.explainAnonymous(ctx, spec, err))
	return answer
}

// get reads a poller's answer, with confirmedOnly only one that a second fetch has confirmed.
func get[Q comparable, V any](r *sourceReader, poller *poll.Poller[Q, V], q Q) (V, error) {
	if r.confirmedOnly {
		return poller.GetConfirmed(r.reader, q)
	}
	return poller.Get(r.reader, q)
}

// ok notes an error, and reports whether there was none.
func (r *sourceReader) ok(what string, err error) bool {
	if err != nil {
		err = fmt.Errorf("%s: %w", what, err)
		r.errs, r.failures[r.image] = append(r.errs, err), append(r.failures[r.image], err.Error())
		r.pending = r.pending || errors.Is(err, poll.ErrPending)
	}
	return err == nil
}

// markRechecked records that the profile's request for a recheck has been served.
func (s *sources) markRechecked(m *v1alpha1.ManagedCloudProfile, a answers) {
	for _, q := range a.rechecked {
		s.tags.Invalidate(q) // other profiles may hold the answer from before
	}
	m.Status.Handled.Recheck = m.Annotations[v1alpha1.RecheckAnnotation]
}

func (r *sourceReader) askGlance(ctx context.Context, what string, source *v1alpha1.GlanceSource) render.ImageAnswer {
	credentials, err := r.glanceCredentials(ctx, source)
	answer := render.ImageAnswer{Current: r.ok(what, err), Regions: map[string][]glance.Image{}}
	if err != nil {
		return answer
	}
	properties := render.GlanceFilter(source).Needs()
	for _, region := range render.Regions(source) {
		images, err := get(r, r.regions, glance.Query{
			AuthURL: strings.ReplaceAll(source.AuthURLFormat, "%s", region), Region: region, Credentials: credentials,
			CABundle: source.CABundle, Visibility: source.Visibility, Properties: properties, Parallel: int(source.Parallel),
		})
		if poll.HasValue(err) {
			answer.Regions[region] = images
		}
		answer.Current = r.ok(what+", region "+region, err) && answer.Current
	}
	return answer
}
