package redact

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// hints are parts of everything that this package looks for. Most text has none, and needs no closer look.
	hints = []string{
		"pass", "pw", "secret", "token", "cred", "key", "auth", "dsn", "salt", "cookie", "kubeconfig", "connection", "bearer",
		"://", Hidden,
	}

	word = regexp.MustCompile(`[A-Z]+[a-z]*[0-9]*|[a-z]+[0-9]*|[0-9]+`)
	// credentialWord names a credential wherever it stands in a name.
	credentialWord = regexp.MustCompile(
		`passw(or)?d|passphrase|(secret|token|credentials?|(api|access|private|secret)key)[0-9]*$|` +
			`^(pass|pwd?|creds|dsn|salt|secrets)[0-9]*$`)
	// credentialEnding does so only at the end.
	credentialEnding = regexp.MustCompile(`(^| )(auth|authorization|cookie|kubeconfig|connection string|` +
		`(api|access|account|admin|auth|client|encryption|hmac|licen[cs]e|master|private|shared|signing|ssh|tls) keys?` +
		`( data| id| b64| base64)?)$`)
	// description is the end of a name that is about a credential, and holds none.
	description = regexp.MustCompile(
		`(^| )(names?|namespaces?|refs?|files?|path|dir|url|uri|endpoint|type|kind|mode|policy|selector|enabled|` +
			`algorithm|audience|length|size|count|ttl|timeout|seconds|duration|interval|time|at|expiry|version|` +
			`from secret|pull secrets?)$`)
)

func hasHint(text string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(hints, func(hint string) bool { return strings.Contains(text, hint) })
}

// IsCredential reports whether a variable, field or flag of this name holds a credential.
// DB_PASSWORD, clientSecret and STRIPE_KEY do. secretName, TOKEN_FILE and topologyKey do not.
func IsCredential(name string) bool {
	if !hasHint(name) || name == "PWD" { // the shell's working directory
		return false
	}
	words := wordsOf(name)
	phrase := strings.Join(words, " ")
	if description.MatchString(phrase) {
		return false
	}
	// In a field such as topologyKey, a key is that of a map.
	isKey := strings.HasSuffix(name, "KEY") ||
		slices.ContainsFunc([]string{"_key", "-key", ".key"}, func(end string) bool { return strings.HasSuffix(name, end) })
	return isKey && !strings.Contains(phrase, "public") || credentialEnding.MatchString(phrase) ||
		slices.ContainsFunc(words, credentialWord.MatchString)
}

func wordsOf(name string) []string {
	words := word.FindAllString(name, -1)
	for i := range words {
		words[i] = strings.ToLower(words[i])
	}
	return words
}

// NamesField reports whether a field of a decoded object stands under the name of a credential: by its key,
// by that of the object, of which named tells, or as the value of an entry such as one of env.
func NamesField(object map[string]any, key string, named bool) bool {
	if named {
		return key != "key" && !description.MatchString(strings.Join(wordsOf(key), " "))
	}
	if key != "value" {
		return IsCredential(key)
	}
	name, _ := object["name"].(string)
	entryKey, _ := object["key"].(string)
	return IsCredential(name) || IsCredential(entryKey)
}

// NamesItem is [NamesField] for an item of a list, which may follow a flag such as --password.
func NamesItem(list []any, i int, named bool) bool {
	if named || i == 0 {
		return named
	}
	flag, _ := list[i-1].(string)
	item, _ := list[i].(string)
	return strings.HasPrefix(flag, "-") && !strings.ContainsAny(flag, "= ") && !strings.HasPrefix(item, "--") &&
		IsCredential(flag)
}

// reference matches what only points at a value, as $(DB_PASSWORD) does.
var reference = regexp.MustCompile(`^\$(\(\w+\)|\{\w+\})$`)

// isHarmless reports whether a value gives nothing away, whatever its name.
func isHarmless(value string) bool {
	switch strings.ToLower(value) {
	case "", "true", "false", "null", Hidden:
		return true
	}
	return reference.MatchString(value)
}
