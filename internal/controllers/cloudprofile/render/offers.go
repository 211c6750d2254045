package render

import "github.com/settle/settle/internal/controllers/cloudprofile/oci"

// tagOffers counts what a registry offers, for the guard against shrinking sources. A tag that was not read is taken
// at its name, so that the guard sees the whole list and not only the window.
type tagOffers struct {
	reader    *tagReader
	tags      []oci.Tag
	artifacts []*artifact
}

// releases counts the releases. Those up to the tag unreadBefore count by name even if they were read, as they did when
// that was the newest unread one: to learn that old tags never gave a version is no loss. An unreadable
// manifest is one.
func (o tagOffers) releases(unreadBefore string) int {
	releases := map[release]bool{}
	for _, a := range o.artifacts {
		if _, counts := a.unit(); counts {
			releases[a.release] = true
		}
	}
	limit := o.reader.name(unreadBefore)
	for _, tag := range o.tags {
		if !tag.Unread && (!limit.isVersion || tag.Excluded || tag.Unreadable != "") {
			continue
		}
		name := o.reader.name(tag.Name)
		if o.mayCount(tag, name) && (tag.Unread || name.release.compare(limit.release) <= 0) {
			releases[name.release] = true
		}
	}
	return len(releases)
}

// mayCount reports whether a tag with this name can give a version that Shoots can choose.
func (o tagOffers) mayCount(tag oci.Tag, name tagName) bool {
	_, why := readVersion(tag.Name, o.reader.source.LooseVersions)
	return name.isVersion && (why == skip{} || o.reader.capabilities)
}

// newestUnread returns the name of the newest tag that was not read, or "".
func (o tagOffers) newestUnread() (newest string) {
	var limit release
	for _, tag := range o.tags {
		if !tag.Unread {
			continue
		}
		if r := o.reader.name(tag.Name).release; newest == "" || r.compare(limit) >= 0 {
			newest, limit = tag.Name, r
		}
	}
	return newest
}

// versions counts as a status in the format [countsVersions] did, when all tags were read and a floating one was a
// version. It errs on the high side.
func (o tagOffers) versions() int {
	n, floating := countUnits(o.artifacts), o.reader.floating(o.tags)
	for _, tag := range o.tags {
		if floating[tag.Name] || tag.Unread && o.mayCount(tag, o.reader.name(tag.Name)) {
			n++
		}
	}
	return n
}

// countUnits counts the versions that Shoots can choose, each with its flavors.
func countUnits(artifacts []*artifact) int {
	units := map[string]bool{}
	for _, a := range artifacts {
		if unit, counts := a.unit(); counts {
			units[unit] = true
		}
	}
	return len(units)
}
