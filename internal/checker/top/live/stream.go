package live

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
)

const (
	firstRetry = 500 * time.Millisecond
	lastRetry  = 8 * time.Second
	// A refusal is asked about seldom, since each is a line in somebody's security log.
	refusedRetry = 5 * time.Minute
	watchLength  = 5 * time.Minute
)

// stream is a watch of metadata that lasts. Unlike an informer it never lists the objects.
type stream struct {
	client         metadata.ResourceInterface
	labels, fields string

	// event gets each change, with a resourceVersion from which a watch would show that change first.
	event func(_ watch.EventType, _ *metav1.PartialObjectMetadata, from string)
	// outcome is told of each attempt to watch.
	outcome func(error)
	// skipped is called when the stream goes on after changes that it has missed.
	skipped func()
	// refused, if set, narrows the stream after a refusal, for another attempt at once.
	refused func()

	version string
	worked  bool
}

func byName(name string) string {
	if name == "" {
		return ""
	}
	return fields.OneTermEqualSelector("metadata.name", name).String()
}

func (s *stream) run(ctx context.Context) {
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		started := time.Now()
		err := s.watch(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
			apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge):
			s.version = ""
		case apierrors.IsForbidden(err) && !s.worked && s.refused != nil:
			s.refused()
			continue
		case err != nil:
			s.outcome(err)
		}
		// A server that has just restarted refuses even what it allowed, until it has read its roles.
		if apierrors.IsForbidden(err) && !s.worked {
			pause = refusedRetry
		} else if time.Since(started) > 2*lastRetry {
			pause = firstRetry
		}
		if !sleep(ctx, wait.Jitter(pause, 0.5)) {
			return
		}
	}
}

// watch returns nil if the server ended the watch in the ordinary way.
func (s *stream) watch(ctx context.Context) error {
	length := wait.Jitter(watchLength, 1)
	ctx, cancel := context.WithTimeout(ctx, length+requestTimeout)
	defer cancel()
	unanswered := time.AfterFunc(requestTimeout, cancel)
	defer unanswered.Stop()

	if s.version == "" {
		// One object is enough to learn where now is. With a label selector the server would search them all.
		list, err := s.client.List(ctx, metav1.ListOptions{Limit: 1, FieldSelector: s.fields})
		if err != nil {
			return err
		}
		s.version = list.ResourceVersion
		if s.version == "" {
			return errors.New("its lists have no resourceVersion to watch from")
		}
		if s.worked {
			s.skipped()
		}
	}
	events, err := s.client.Watch(ctx, metav1.ListOptions{
		ResourceVersion: s.version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(length.Seconds())),
		LabelSelector: s.labels, FieldSelector: s.fields,
	})
	if err != nil {
		return err
	}
	defer events.Stop()
	unanswered.Stop()
	s.worked = true
	s.outcome(nil)
	for e := range events.ResultChan() {
		if e.Type == watch.Error {
			return apierrors.FromObject(e.Object)
		}
		object, ok := e.Object.(*metav1.PartialObjectMetadata)
		if !ok {
			return fmt.Errorf("the watch sent a %T instead of metadata", e.Object)
		}
		if e.Type != watch.Bookmark {
			s.event(e.Type, object, s.version)
		}
		s.version = object.ResourceVersion
	}
	return nil
}
