package track

// objectReaders knows which keys depend on each single object. An entry outlives
// its pass for as long as the next one reads the object too, so a pass that reads
// what the last one did changes nothing here.
type objectReaders map[ref]readerSet

// A readerSet needs no map for one reader, which is all that most objects have.
type readerSet struct {
	one  *record
	more map[*record]struct{}
}

func (r objectReaders) add(at ref, rec *record) {
	set := r[at]
	switch _, known := set.more[rec]; {
	case known || set.one == rec:
	case set.one == nil:
		set.one = rec
	case set.more == nil:
		set.more = map[*record]struct{}{rec: {}}
	default:
		set.more[rec] = struct{}{}
	}
	r[at] = set
}

func (r objectReaders) remove(at ref, rec *record) {
	set := r[at]
	delete(set.more, rec)
	if set.one == rec {
		set.one = nil
	}
	r[at] = set
	if set.one == nil && len(set.more) == 0 {
		delete(r, at)
	}
}

func (r objectReaders) readers(at ref, keys []Key) []Key {
	set := r[at]
	if set.one != nil {
		keys = append(keys, set.one.key)
	}
	for rec := range set.more {
		keys = append(keys, rec.key)
	}
	return keys
}
