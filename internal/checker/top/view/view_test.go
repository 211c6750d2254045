package view

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gdamore/tcell/v2"

	"github.com/settle/settle/internal/checker/diagnose"
	"github.com/settle/settle/internal/checker/top"
	"github.com/settle/settle/internal/checker/top/live"
)

type fixed struct{ rows []top.Row }

func (f *fixed) Snapshot() *top.Snapshot { return &top.Snapshot{Rows: f.rows} }
func (*fixed) Status() live.Status       { return live.Status{Refused: []string{"nodes", "secrets"}} }
func (*fixed) Diffs(top.Key) []diagnose.Effect {
	return []diagnose.Effect{
		{Writer: "\x1b[31m", Changes: []diagnose.Change{{Path: ".\r", Before: strings.Repeat("長", 90), After: "\u202e"}}},
	}
}

func row(name string, rate float64) top.Row {
	return top.Row{Key: top.Key{Name: name}, Object: diagnose.Ref{Kind: "Widget", Name: name}, Rate: rate}
}

func (m *model) text() string {
	var b strings.Builder
	for _, l := range m.render() {
		for _, s := range l {
			b.WriteString(s.text)
		}
		b.WriteByte('\n')
	}
	return b.String()
}

func (m *model) types(keys string) {
	for _, char := range keys {
		m.press(tcell.NewEventKey(tcell.KeyRune, char, tcell.ModNone))
	}
}

func TestKeys(t *testing.T) {
	source := &fixed{[]top.Row{row("slow", 1), row("fast", 9), row("beating", 5)}}
	source.rows[2].Heartbeat = true
	m := &model{source: source, width: 80, height: 24}
	expect := func(order, selected string) {
		t.Helper()
		m.refresh()
		var names []string
		for _, r := range m.rows {
			names = append(names, r.Key.Name)
		}
		if got := strings.Join(names, " "); got != order || names[m.cursor] != selected {
			t.Errorf("the rows are %q with the cursor on %s, want %q and %s", got, names[m.cursor], order, selected)
		}
	}
	expect("fast slow", "fast")
	m.types("hjjjj")
	expect("fast beating slow", "slow")
	m.types("p")
	source.rows = []top.Row{row("slow", 20), row("fast", 9)}
	expect("fast beating slow", "slow")
	m.types("p")
	expect("slow fast", "slow")
	m.types("n")
	if !strings.Contains(m.text(), "Refused by the cluster: nodes, secrets.") {
		t.Errorf("the notes are:\n%s", m.text())
	}
}

func TestEveryPageFitsAnySizeAndStaysText(t *testing.T) {
	source := &fixed{}
	for i := range 50 {
		source.rows = append(source.rows, row(fmt.Sprint("名前\x1b[2J", strings.Repeat("前", i)), 1))
	}
	for _, size := range [][2]int{{0, 0}, {1, 1}, {20, 7}, {80, 24}, {300, 100}} {
		m := &model{source: source, width: size[0], height: size[1]}
		m.refresh()
		for _, key := range []tcell.Key{
			tcell.KeyDown, tcell.KeyEnd, tcell.KeyEnter, tcell.KeyEnd, tcell.KeyPgUp, tcell.KeyEscape,
		} {
			m.press(tcell.NewEventKey(key, 0, tcell.ModNone))
			screen := m.text()
			if lines := strings.Count(screen, "\n"); lines != max(size[1], 7) || strings.ContainsAny(screen, "\x1b\r\u202e") {
				t.Fatalf("at %v there are %d lines:\n%q", size, lines, screen)
			}
			for line := range strings.Lines(screen) {
				if size[0] >= 80 && width(strings.TrimRight(line, " \n")) > size[0] {
					t.Errorf("at %v a line is too long: %q", size, line)
				}
			}
		}
	}
}

func TestSparkline(t *testing.T) {
	if got := sparkline([]int{0, 0, 0, 1, 20, 20, 40, 40}, 4); got != " ▁▄█" {
		t.Errorf("got %q", got)
	}
}
