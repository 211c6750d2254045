package converge_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"

	"github.com/settle/settle/converge"
	"github.com/settle/settle/settletest"
)

func TestATableWakesReadersAndForgetsWriters(t *testing.T) {
	b := newBed(t)
	var table converge.Table[string, string]
	b.run(nil, func(_ context.Context, p *converge.Pass, s *Site) error {
		switch s.Name {
		case "one":
			text, found := table.Get(p, "a")
			s.Status.Note = fmt.Sprintf("%s %t", text, found)
		case "all":
			s.Status.Note = fmt.Sprint(table.All(p))
		default:
			entries := map[string]string{}
			for _, page := range s.Spec.Pages {
				entries[page] = s.Spec.Text
			}
			table.Publish(p, entries)
		}
		return nil
	})
	one, all := create(b, &Site{ObjectMeta: b.meta("one")}), create(b, &Site{ObjectMeta: b.meta("all")})
	b.awaitNote(one, " false")
	first := b.createSite(SiteSpec{Text: "first", Pages: []string{"a", "b"}})
	b.awaitNote(one, "first true")
	b.awaitNote(all, "map[a:first b:first]")

	b.Settle(t)
	before := b.passes.Load()
	b.edit(first, `{"metadata": {"labels": {"team": "a"}}}`)
	b.awaitPasses(before + 1)
	b.ExpectQuiet(t)
	if b.passes.Load() != before+1 {
		t.Errorf("publishing the same again ran %d passes of readers", b.passes.Load()-before-1)
	}

	second := create(b, &Site{ObjectMeta: b.meta("second"), Spec: SiteSpec{Text: "second", Pages: []string{"a"}}})
	b.awaitNote(one, "second true")
	b.delete(second)
	b.awaitNote(one, "first true")
	b.edit(first, `{"spec": {"pages": ["a"]}}`)
	b.awaitNote(all, "map[a:first]")
	b.delete(first)
	b.awaitNote(one, " false")
	b.awaitNote(all, "map[]")
	b.expectRest()
}

func TestStateLastsAsLongAsItsObject(t *testing.T) {
	b := newBed(t)
	type firstText string
	b.run(nil, func(_ context.Context, p *converge.Pass, s *Site) error {
		first := converge.State[firstText](p)
		if *first == "" {
			*first = firstText(s.Spec.Text)
		}
		s.Status.Note = string(*first) + " " + s.Spec.Text
		return nil
	})
	site := b.createSite(SiteSpec{Text: "one"})
	b.awaitNote(site, "one one")
	b.edit(site, `{"spec": {"text": "two"}}`)
	b.awaitNote(site, "one two")
	b.Settle(t)

	release := b.HoldWatches("sites") // so that no pass may find the name free
	b.delete(site)
	site = b.createSite(SiteSpec{Text: "three"})
	release()
	b.awaitNote(site, "three three")
}

func TestAPassThatOutlastsItsControllerLeavesNoEntries(t *testing.T) {
	b := newBed(t)
	var table converge.Table[string, string]
	b.run(nil, func(ctx context.Context, p *converge.Pass, _ *Site) error {
		table.Publish(p, map[string]string{"a": "early"})
		for <-ctx.Done(); len(table.Snapshot()) > 0; {
			runtime.Gosched()
		}
		table.Publish(p, map[string]string{"a": "late"})
		return nil
	})
	b.createSite(SiteSpec{})
	settletest.Eventually(t, func() error {
		if entries := table.Snapshot(); entries["a"] != "early" {
			return fmt.Errorf("the table has %v", entries)
		}
		return nil
	})
	b.Stop(t)
	if entries := table.Snapshot(); len(entries) > 0 {
		t.Errorf("the table still has %v", entries)
	}
}
