package diagnose

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/internal/kube/fields"
	"github.com/settle/settle/internal/kube/redact"
)

// intent is what a write asked for.
type intent struct {
	object map[string]any
	// partial means that a field left out is left alone, as in an apply or a strategic patch.
	partial bool
	applied bool
}

// intentOf works out what x asked for, given the version before it. The object is nil if that is unknown.
func intentOf(x *Exchange, before map[string]any) intent {
	if ops, ok := x.Body.([]any); ok {
		return intent{object: applyJSONPatch(before, ops)}
	}
	body, ok := x.Body.(map[string]any)
	if !ok {
		return intent{}
	}
	body = foldStringData(body)
	switch {
	case x.Verb != Patch:
		return intent{object: body}
	case x.PatchType == types.MergePatchType:
		return intent{object: mergePatch(before, body)}
	}
	applied := strings.Contains(string(x.PatchType), "apply") || x.PatchType == "" && text(body, "kind") != ""
	return intent{object: body, partial: true, applied: applied}
}

func applyJSONPatch(before map[string]any, ops []any) map[string]any {
	patch, err := jsonpatch.DecodePatch([]byte(render(ops)))
	if err != nil {
		return nil
	}
	patched, err := patch.Apply([]byte(render(before)))
	if err != nil {
		return nil
	}
	var object map[string]any
	if json.Unmarshal(patched, &object) != nil {
		return nil
	}
	return object
}

// mergePatch applies RFC 7386 and changes neither argument.
func mergePatch(target, patch map[string]any) map[string]any {
	out := make(map[string]any, len(target))
	maps.Copy(out, target)
	for k, v := range patch {
		switch v := v.(type) {
		case nil:
			delete(out, k)
		case map[string]any:
			inner, _ := out[k].(map[string]any)
			out[k] = mergePatch(inner, v)
		default:
			out[k] = v
		}
	}
	return out
}

// foldStringData does to a Secret what the server does.
func foldStringData(body map[string]any) map[string]any {
	plain, ok := body["stringData"].(map[string]any)
	if !ok {
		return body
	}
	data := map[string]any{}
	for k, v := range plain {
		data[k] = base64.StdEncoding.EncodeToString([]byte(render(v)))
	}
	return mergePatch(body, map[string]any{"data": data, "stringData": nil})
}

// mismatch is a path at which the server stored something else than the request had.
type mismatch struct {
	path          string
	asked, stored any
	shape         Shape // Altered, Defaulted or Respelled
	named         bool  // as in a delta
}

// mismatches compares the request with the stored object, in the part that the request could change.
func (in intent) mismatches(stored map[string]any, subresource string) []mismatch {
	if in.object == nil {
		return nil
	}
	c := comparison{partial: in.partial}
	c.maps("", in.object, stored, false)
	return slices.DeleteFunc(c.found, func(m mismatch) bool {
		// Whether a kind has a status subresource is not known here, and most do.
		return Under(m.path, ".status") != (subresource == "status")
	})
}

// droppedStatus returns what a write of the main resource wanted in status, and did not get.
func (in intent) droppedStatus(stored map[string]any) []mismatch {
	c := comparison{partial: true}
	c.values(".status", in.object["status"], stored["status"], false)
	return slices.DeleteFunc(c.found, func(m mismatch) bool { return m.shape != Altered || empty(m.asked) })
}

type comparison struct {
	partial bool
	found   []mismatch
}

func (c *comparison) values(path string, asked, stored any, named bool) {
	if equal(asked, stored) {
		return
	}
	askedMap, isMap := asked.(map[string]any)
	storedMap, storedIsMap := stored.(map[string]any)
	askedList, _ := asked.([]any)
	storedList, _ := stored.([]any)
	shape := Altered
	switch {
	case isMap && (storedIsMap || !empty(asked)):
		c.maps(path, askedMap, storedMap, named)
		return
	case len(askedList) > 0 && len(storedList) > 0 && c.lists(path, askedList, storedList, named):
		return
	case equivalent(asked, stored) || truncated(asked, stored):
		shape = Respelled
	case empty(asked) && asked != false:
		shape = Defaulted
	}
	c.found = append(c.found, mismatch{path, asked, stored, shape, named})
}

func (c *comparison) maps(path string, asked, stored map[string]any, named bool) {
	keys := slices.Collect(maps.Keys(asked))
	if !c.partial {
		keys = slices.AppendSeq(keys, maps.Keys(stored))
	}
	slices.Sort(keys)
	for _, k := range slices.Compact(keys) {
		at := fields.Child(path, k)
		if !bookkeeping[at] && !strings.HasPrefix(k, "$") && at != ".metadata.namespace" && !equal(asked[k], stored[k]) {
			c.values(at, asked[k], stored[k], redact.NamesField(asked, k, named) || redact.NamesField(stored, k, named))
		}
	}
}

// lists compares item by item, and reports false if the items cannot be paired.
func (c *comparison) lists(path string, asked, stored []any, named bool) bool {
	if key := listKey(asked); key != "" && key == listKey(stored) && (c.partial || len(asked) == len(stored)) {
		have := byKey(stored, key)
		for _, v := range asked {
			if dig(v, "$patch") == nil {
				c.values(item(path, key, text(v, key)), v, have[text(v, key)], named)
			}
		}
		return true
	}
	if len(asked) != len(stored) {
		return c.partial // merged by a key that is unknown here
	}
	for i := range asked {
		c.values(path+"["+strconv.Itoa(i)+"]", asked[i], stored[i], redact.NamesItem(asked, i, named) ||
			redact.NamesItem(stored, i, named))
	}
	return true
}

// truncated reports whether stored is the time asked for, cut to whole seconds.
func truncated(asked, stored any) bool {
	const seconds = len("2006-01-02T15:04:05")
	a, _ := asked.(string)
	s, _ := stored.(string)
	return len(a) > seconds && len(s) > seconds && a[:seconds] == s[:seconds] && timePattern.MatchString(s[:seconds])
}

// explainNoOp says why a write that changed nothing was sent, and at which paths.
func explainNoOp(in intent, found []mismatch) (Cause, []mismatch) {
	pick := func(keep func(mismatch) bool) []mismatch {
		return slices.DeleteFunc(slices.Clone(found), func(m mismatch) bool { return !keep(m) })
	}
	if m := pick(func(m mismatch) bool { return m.shape == Altered }); len(m) > 0 {
		return Admission, m
	}
	if m := pick(func(m mismatch) bool { return m.shape == Respelled && !empty(m.asked) }); len(m) > 0 {
		return Spelling, m
	}
	if m := pick(func(m mismatch) bool { return m.shape == Defaulted }); len(m) > 0 {
		return Defaults, m
	}
	if len(found) == 0 && in.applied {
		return Defaults, nil
	}
	return Spelling, found
}
