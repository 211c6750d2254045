package audit

import (
	"bytes"
	"slices"
	"strconv"
)

// rawBody is the JSON of a request or response, in two parts that leave out the entries of managedFields.
// Those are half of many an object, and would otherwise be copied, held and scanned a second time.
type rawBody struct{ head, tail []byte }

func (r rawBody) join() []byte { return slices.Concat(r.head, r.tail) }

// readBody reads an object or array, which Azure's tools put in a string. It is empty for anything else.
// Of a body that is cut off, it returns the part before the cut.
func readBody(in *decoder) rawBody {
	switch in.peek() {
	case '{':
		return readObjectBody(in)
	case '[':
		return rawBody{head: in.fragment()}
	}
	if text := in.lenientText(); bytes.HasPrefix(text, []byte("{")) || bytes.HasPrefix(text, []byte("[")) {
		return rawBody{head: text}
	}
	return rawBody{}
}

func readObjectBody(in *decoder) rawBody {
	start := in.offset() + bytes.IndexByte(in.data[in.offset():], '{')
	omitFrom, omitTo := start, start
	for key := range in.members {
		if string(key) != "metadata" || in.peek() != '{' {
			in.value()
			continue
		}
		for key := range in.members {
			if list := in.value(); string(key) == "managedFields" && bytes.HasPrefix(list, []byte("[")) {
				omitFrom, omitTo = in.offset()-len(list)+1, in.offset()-1
			}
		}
	}
	end := in.offset()
	if in.fault != "" {
		end = len(in.data)
	}
	return rawBody{in.data[start:omitFrom], in.data[omitTo:end]}
}

const (
	// Parts of a body down to sharedDepth are decoded once and then shared: a request, its response
	// and the next version of the object mostly have the same spec.
	sharedDepth = 2
	sharedBytes = 1 << 20
)

// bodyDecoder decodes request and response bodies. What it returns must not be changed.
type bodyDecoder struct {
	in     decoder
	names  interner
	shared map[string]any
	bytes  int
}

// decode returns maps, lists, strings, int64s, float64s and bools. It leaves out managedFields, which
// says nothing that the log does not, and the @type that GKE adds.
// Of a body that is not whole, it returns what could be read.
func (b *bodyDecoder) decode(raw []byte) (body any, whole bool) {
	if len(raw) == 0 {
		return nil, true
	}
	in := b.in.reset(raw)
	body = b.value(in, 1)
	return body, in.fault == "" && len(in.rest()) == 0
}

func (b *bodyDecoder) value(in *decoder, depth int) any {
	switch in.peek() {
	case '{':
		return b.object(in, depth)
	case '[':
		list := []any{}
		for range in.elements {
			list = append(list, b.value(in, depth+1))
		}
		return list
	case '"':
		return b.names.get(unquote(in.value()))
	}
	return scalar(in.value())
}

func (b *bodyDecoder) object(in *decoder, depth int) map[string]any {
	object := map[string]any{}
	for name := range in.members {
		switch key := b.names.get(name); {
		case key == "managedFields" && depth == 2, key == "@type" && depth == 1:
			in.value()
		case depth <= sharedDepth && key != "metadata" && (in.peek() == '{' || in.peek() == '['):
			object[key] = b.part(in)
		default:
			object[key] = b.value(in, depth+1)
		}
	}
	return object
}

func (b *bodyDecoder) part(in *decoder) any {
	raw := in.fragment()
	if v, ok := b.shared[string(raw)]; ok {
		return v
	}
	inner := in.within(raw)
	v := b.value(inner, sharedDepth+1)
	if inner.fault != "" {
		in.fail(inner.fault)
		return v
	}
	b.bytes += len(raw) + 64
	if b.shared == nil || b.bytes > sharedBytes {
		b.shared, b.bytes = map[string]any{}, len(raw)
	}
	b.shared[string(raw)] = v
	return v
}

func scalar(raw []byte) any {
	switch string(raw) {
	case "", "null":
		return nil
	case "true":
		return true
	case "false":
		return false
	}
	if n, err := strconv.ParseInt(string(raw), 10, 64); err == nil {
		return n
	}
	if f, err := strconv.ParseFloat(string(raw), 64); err == nil {
		return f
	}
	return string(raw) // too large for a float
}
