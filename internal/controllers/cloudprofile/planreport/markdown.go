package planreport

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	gardenv1beta1 "github.com/gardener/gardener/pkg/apis/core/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/internal/controllers/cloudprofile/render"
	"github.com/settle/settle/internal/term"
)

const (
	// mostOtherChanges is the length of a list of fields.
	mostOtherChanges = 20
	// mostNotes is what a table's cell holds of an object's notes.
	mostNotes = 10
)

// WriteMarkdown lists what changes, in the dialect of GitHub and GitLab.
func (r Report) WriteMarkdown(w io.Writer) error {
	var blocks []string
	for _, p := range r.Profiles {
		blocks = append(blocks, "## CloudProfile "+escape(p.Name)+"\n", strings.Join(p.summary(), " ")+"\n",
			bullets("**Disruptions:**", p.DisruptionLines()), p.changeTable(),
			bullets("Other fields that would change:", atMost(mostOtherChanges, p.OtherChanges)),
			bullets("Warnings:", p.Warnings))
	}
	if len(r.Objects) > 0 || len(r.Profiles) == 0 {
		var rows [][]string
		for _, o := range r.changedObjects() {
			rows = append(rows, []string{o.Name, o.Action, strings.Join(atMost(mostNotes, o.Notes), "; ")})
		}
		blocks = append(blocks, "## "+r.objectHeading()+"\n", r.objectSummary()+"\n",
			table([]string{"Object", "Action", "Notes"}, rows))
	}
	_, err := io.WriteString(w, strings.Join(slices.DeleteFunc(blocks, func(b string) bool { return b == "" }), "\n"))
	return err
}

func (p Profile) changeTable() string {
	head := []string{"Version", "Old", "New", "Expires", "Shoots", "Reason"}
	var rows [][]string
	for _, c := range p.Planned.Changes {
		rows = append(rows, []string{
			c.Subject(), classification(c.Before, p.firstPass(), notListed), classification(c.After, p.At, removed),
			expiryChange(c), p.shootCount(c.VersionReference), c.Reason,
		})
	}
	return table(head, rows)
}

// classification gives the field as it is written, and says if the date has overtaken it.
func classification(v *gardenv1beta1.ExpirableVersion, t time.Time, absent stage) string {
	switch now := stageAt(v, t); {
	case v == nil:
		return string(absent)
	case now == expired && len(v.Lifecycle) == 0:
		return string(ptr.Deref(v.Classification, unclassified)) + ", expired"
	default:
		return string(now)
	}
}

func expiryChange(c render.Change) string {
	was, is := expiryOf(c.Before), expiryOf(c.After)
	format := day
	if day(was) == day(is) && !was.Equal(is) {
		format = minute
	}
	date := "no date"
	if !is.IsZero() {
		date = format(is)
	}
	if was.IsZero() || was.Equal(is) {
		return date
	}
	if c.After == nil {
		return "was " + format(was)
	}
	return date + ", was " + format(was)
}

// table returns nothing for no rows.
func table(head []string, rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}
	var b strings.Builder
	fmt.Fprintf(&b, "| %s |\n|%s\n", strings.Join(head, " | "), strings.Repeat("---|", len(head)))
	for _, row := range rows {
		for _, cell := range row {
			b.WriteString("| " + escape(cell) + " ")
		}
		b.WriteString("|\n")
	}
	return b.String()
}

// listMarker matches what would begin a list or a rule within an item.
var listMarker = regexp.MustCompile(`^(\d*)([-+.)])`)

// bullets returns nothing for no items.
func bullets(title string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	var b strings.Builder
	b.WriteString(title + "\n\n")
	for _, item := range items {
		b.WriteString("- " + listMarker.ReplaceAllString(escape(strings.TrimSpace(item)), `$1\$2`) + "\n")
	}
	return b.String()
}

// Forges find mentions and references after they have read the Markdown, so only a zero-width space stops those.
var escaper = strings.NewReplacer(
	"&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@&#8203;", "#", `\#&#8203;`, "!", "!&#8203;",
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "$", `\$`,
	"://", `\://`, "www.", `www\.`,
)

// escape keeps foreign text from becoming markup, a link or a mention, and on one line.
func escape(text string) string { return escaper.Replace(term.Safe(text)) }
