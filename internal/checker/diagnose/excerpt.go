package diagnose

import (
	"encoding/base64"
	"strconv"
	"strings"
	"unicode/utf8"
)

const maxExcerpt = 120

func isSecret(ref Ref) bool {
	return ref.APIVersion == "v1" && (ref.Kind == "Secret" || ref.Kind == "secrets")
}

// secretField reports whether a path of a Secret can hold its values.
func secretField(path string) bool {
	return !Under(path, ".metadata") && path != ".type" || strings.Contains(path, "last-applied") ||
		strings.Contains(path, "last-handled")
}

func decodeSecret(value any) any {
	if s, ok := value.(string); ok {
		if plain, err := base64.StdEncoding.DecodeString(s); err == nil {
			return string(plain)
		}
	}
	return value
}

// Conceal has the values of a Secret hidden that no exchange has carried yet.
func (a *Analyzer) Conceal(secret map[string]any) { a.redactor.AddSecret(secret) }

// ConcealEnvironment has the credentials hidden that are among NAME=value pairs.
func (a *Analyzer) ConcealEnvironment(environment []string) {
	for _, pair := range environment {
		name, value, _ := strings.Cut(pair, "=")
		a.redactor.AddVariable(name, value)
	}
}

// Scrub hides the credentials in any text.
func (a *Analyzer) Scrub(s string) string { return a.redactor.Text(s) }

// describe makes the excerpts of a change. A fresh random value is hidden wherever it stands,
// because it may be a credential that has not reached its Secret yet.
func (a *Analyzer) describe(d delta, shape Shape, secret bool) Change {
	c := Change{Path: d.path, Shape: shape}
	if secret || shape == Fresh {
		c.Before, c.After = concealed(d.old), concealed(d.next)
		return c
	}
	if a.provoked {
		old, next := excerpts(render(d.old), render(d.next))
		c.complained, c.complains, c.injected = errorWords.MatchString(old), errorWords.MatchString(next),
			strings.Contains(next, "injected")
	}
	// Before the cut, which could part a value from its name or make it unrecognisable.
	before, after := render(a.redactor.Value(d.old, d.named)), render(a.redactor.Value(d.next, d.named))
	if before == after && render(d.old) != render(d.next) { // only what is hidden differs
		c.Before, c.After = concealed(d.old), concealed(d.next)
		return c
	}
	c.Before, c.After = excerpts(before, after)
	if d.old == nil {
		c.Before = absent
	}
	if d.next == nil {
		c.After = absent
	}
	return c
}

const absent = "(absent)"

func concealed(v any) string {
	if v == nil {
		return absent
	}
	return "(hidden, " + strconv.Itoa(len(render(v))) + " bytes)"
}

// excerpts cuts two texts down to the place where they part.
func excerpts(before, after string) (string, string) {
	from := 0
	if max(len(before), len(after)) > maxExcerpt {
		for from < min(len(before), len(after)) && before[from] == after[from] {
			from++
		}
		from = max(0, from-maxExcerpt/3)
	}
	cut := func(s string) string {
		to := min(len(s), from+maxExcerpt)
		part := strings.Clone(strings.ToValidUTF8(s[from:to], string(utf8.RuneError)))
		if from > 0 {
			part = "…" + part
		}
		if to < len(s) {
			part += "…"
		}
		return part
	}
	return cut(before), cut(after)
}
