package view

import (
	"slices"
	"strings"

	"github.com/gdamore/tcell/v2"
	"github.com/rivo/uniseg"

	"github.com/settle/settle/internal/term"
)

// The terminal's own colours, so that its theme applies. tcell drops them under NO_COLOR.
var (
	plain  = tcell.StyleDefault
	bold   = plain.Bold(true)
	dim    = plain.Dim(true)
	red    = plain.Foreground(tcell.ColorMaroon)
	yellow = plain.Foreground(tcell.ColorOlive)
	green  = plain.Foreground(tcell.ColorGreen)
	cyan   = plain.Foreground(tcell.ColorTeal)
)

type span struct {
	text  string
	style tcell.Style
}

type line []span

// styled escapes all text that is drawn, so that text from the cluster stays text.
func styled(style tcell.Style, text string) span { return span{term.Safe(text), style} }

func width(text string) int { return uniseg.StringWidth(text) }

// split cuts text after as many columns as fit.
func split(text string, columns int) (head, rest string) {
	rest = text
	for rest != "" {
		_, after, w, _ := uniseg.FirstGraphemeClusterInString(rest, -1)
		columns -= w
		if columns < 0 {
			break
		}
		rest = after
	}
	return text[:len(text)-len(rest)], rest
}

// fit pads or shortens a span. It cuts the middle, since names and paths differ at both ends.
func (s span) fit(columns int) span {
	if over := width(s.text) - columns; over > 0 && columns > 0 {
		head, rest := split(s.text, (columns-1)/2)
		_, tail := split(rest, over+1)
		s.text, _ = split(head+"…"+tail, columns)
	}
	s.text += strings.Repeat(" ", max(0, columns-width(s.text)))
	return s
}

// wrap breaks a text into lines beside a label, at spaces where it can.
func wrap(label, s span, columns int) []line {
	room := max(columns-width(label.text), 10)
	var lines []line
	for rest := s.text; rest != ""; {
		var head string
		head, rest = split(rest, room)
		if i := strings.LastIndexByte(head, ' '); rest != "" && i > len(head)/2 {
			head, rest = head[:i], head[i+1:]+rest
		}
		if head == "" {
			break
		}
		lines = append(lines, line{label, {head, s.style}})
		label.text = strings.Repeat(" ", width(label.text))
	}
	return lines
}

// sparkline draws counts in the given number of columns, the newest last. A column without any stays blank.
func sparkline(counts []int, columns int) string {
	bars := []rune(" ▁▂▃▄▅▆▇█")
	sums := make([]int, columns)
	for i, n := range counts {
		sums[i*columns/len(counts)] += n
	}
	most := max(slices.Max(sums), 1)
	var b strings.Builder
	for _, n := range sums {
		b.WriteRune(bars[(n*(len(bars)-1)+most-1)/most])
	}
	return b.String()
}
