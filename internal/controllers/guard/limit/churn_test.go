package limit_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	guardv1 "github.com/settle/settle/api/guard/v1alpha1"
	"github.com/settle/settle/internal/controllers/guard/guardtest"
	"github.com/settle/settle/internal/controllers/guard/limit"
)

// A history plays changes of one MachineDeployment's Machines, and decides after each.
type history struct {
	t              *testing.T
	now            time.Time
	memory         limit.Memory
	replicas, made int
	machines       objects
	last           lines
}

func (h *history) after(d time.Duration, added, removed int) {
	h.now, h.made = h.now.Add(d), h.made+1
	h.machines = append(h.machines[removed:], many(added, fmt.Sprint(h.made, "-"), guardtest.MachineOf(child))...)
	c := guardtest.Case{Objects: append(objects{with(deployment, "{spec: {replicas: %d}}", h.replicas)}, h.machines...)}
	plan, memory := limit.Decide(c.Gather(h.t, "c-demo"), &guardv1.MachineLimit{}, h.memory, h.now)
	h.memory, h.last = memory, guardtest.Lines(plan)
}

func TestChurn(t *testing.T) {
	const size = 3
	rolling := func(h *history) {
		for range size {
			h.after(time.Minute, 1, 0)
			h.after(20*time.Minute, 0, 1)
		}
	}
	atOnce := func(h *history) {
		h.after(20*time.Minute, 0, size)
		h.after(time.Second, size, 0)
	}
	for _, c := range []struct {
		rule   string
		rounds int
		round  func(*history)
		churns bool
	}{
		{"one rollout is quiet", 1, rolling, false},
		{"so are a few", 4, atOnce, false},
		{"twenty are not", 20, rolling, true},
		{"nor are twenty remediations", 20, atOnce, true},
		{"nor twenty that double the pool first", 20, func(h *history) {
			h.after(time.Minute, size, 0)
			h.after(time.Minute, 0, size)
		}, true},
		{"nor twenty that are only seen whole", 20, func(h *history) { h.after(time.Minute, size, size) }, true},
		{"a round every day is quiet", 20, func(h *history) { h.after(24*time.Hour, 0, 0); rolling(h) }, false},
		{"and so is scaling", 20, func(h *history) {
			h.replicas = 0
			h.after(time.Minute, 0, size)
			h.replicas = size
			h.after(time.Minute, size, 0)
		}, false},
	} {
		h := &history{t: t, now: guardtest.Now, replicas: size}
		h.after(0, size, 0)
		for range c.rounds {
			c.round(h)
		}
		got := slices.Equal(h.last, lines{"MachineChurn MachineDeployment web"})
		if got != c.churns || !got && len(h.last) > 0 {
			t.Errorf("%s: got %q", c.rule, h.last)
		}
		h.after(time.Hour, 0, 0)
		if len(h.last) > 0 {
			t.Errorf("%s: after an hour's rest, got %q", c.rule, h.last)
		}
	}
}
