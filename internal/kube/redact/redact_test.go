package redact

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestNames(t *testing.T) {
	for want, names := range map[bool]string{
		true: "DB_PASSWORD PGPASSWORD db.passwd MYSQL_PWD smtp-pass API_TOKEN githubtoken github-token clientSecret " +
			"AZURE_CLIENT_SECRET_B64 AWS_B64ENCODED_CREDENTIALS AWS_SECRET_ACCESS_KEY apiKey APIKEY STRIPE_KEY tls.key " +
			"client-key-data SENTRY_DSN Authorization REDIS_AUTH VAULT_SECRET_ID connectionString password2 --admin-password",
		false: "PWD OLDPWD PATH SSH_AUTH_SOCK secretName secretKeyRef TOKEN_FILE CAPI_BOOTSTRAP_TOKEN_TTL TOKEN_URL " +
			"topologyKey key KEYBOARD imagePullSecrets SSH_PUBLIC_KEY author passes bypass maxTokens " +
			"cert-manager.io/inject-ca-from-secret",
	} {
		for name := range strings.FieldsSeq(names) {
			if IsCredential(name) != want {
				t.Errorf("IsCredential(%q) is not %t", name, want)
			}
		}
	}
}

func TestText(t *testing.T) {
	var r Redactor
	r.AddVariable("API_TOKEN", `t0k "en<`)
	r.AddVariable("PIN_SECRET", "42")
	r.AddVariable("USE_TOKEN", "true")
	r.AddVariable("REGION", "eu-west")
	r.AddSecret(map[string]any{
		"stringData": map[string]any{"a": "passphrase", "b": "-----BEGIN RSA PRIVATE KEY-----\nKNOWN"},
	})
	// Each # stands for a hidden value.
	for _, tc := range []struct{ text, want string }{
		{`got t0k "en<, "t0k \"en<", "t0k \"en\u003c" and dDBrICJlbjw=`, `got #, "#", "#" and #`},
		{"pin 42, not 421 or a42; true in eu-west", "pin #, not 421 or a42; true in eu-west"},
		{"user = app\r\ndb.password = two words\r\nport = 5", "user = app\r\ndb.password = #\r\nport = 5"},
		{"export API_KEY='it''s' # old", "export API_KEY='#' # old"},
		{"db:\n  password: |\n    one\n\n    two\n  user: app\n", "db:\n  password: |\n    #\n\n    #\n  user: app\n"},
		{
			"- name: DB_PASSWORD\n  value: abc\n- name: A\n  value: b",
			"- name: DB_PASSWORD\n  value: #\n- name: A\n  value: b",
		},
		{
			"run --token abc --password=def --token-file /x --secret --v",
			"run --token # --password=# --token-file /x --secret --v",
		},
		{"-----BEGIN RSA PRIVATE KEY-----\nOTHER", "##"},
		{"ssh_passphrase=abc", "ssh_#=#"},
		{"db: {user: app, password: abc, port: 5}", "db: {user: app, password: #, port: 5}"},
		{"- {name: DB_PASSWORD, value: abc}", "- {name: DB_PASSWORD, value: #}"},
		{"12:00 DB_PASSWORD: two words", "12:00 DB_PASSWORD: #"},
		{"config {User:app Password:abc}", "config {User:app Password:#"},
		{`12:00 "body":"{\"password\":\"abc\",\"a\":1}"`, `12:00 "body":"{\"password\":\"#\",\"a\":1}"`},
		{"--env=DB_PASSWORD=abc", "--env=DB_PASSWORD=#"},
		{"--password=$(DB_PASSWORD)", "--password=$(DB_PASSWORD)"},
		{"<db><password>abc</password></db>", "<db><password>#</password></db>"},
		{"postgres://app:p@ss@db:5432/x and https://h:443/a@b", "postgres://app:#@db:5432/x and https://h:443/a@b"},
		{"sent Bearer abcdefgh.ij", "sent Bearer #"},
		{"cannot read the token: connection refused", "cannot read the token: connection refused"},
		{`log {"password":"a\"b","pass":1234,"secret":{"name":"x"}`, `log {"password":"#","pass":#,"secret":{"name":"x"}`},
		{
			"a\n-----BEGIN EC PRIVATE KEY-----\nAAAA\n-----END EC PRIVATE KEY-----\nb",
			"a\n-----BEGIN EC PRIVATE KEY-----#-----END EC PRIVATE KEY-----\nb",
		},
		{
			`{"z":[{"value":"\u0061bc","name":"DB_PASSWORD"}],"a":"user: u\npassword: def\n"}`,
			`{"z":[{"value":"#","name":"DB_PASSWORD"}],"a":"user: u\npassword: #\n"}`,
		},
	} {
		text, want := tc.text, tc.want
		got := r.Text(text)
		if strings.ReplaceAll(got, Hidden, "#") != want || r.Text(got) != got {
			t.Errorf("%q became %q and then %q, want %q", text, got, r.Text(got), want)
		}
	}
}

func TestObjects(t *testing.T) {
	parse := func(text string) *unstructured.Unstructured {
		obj := &unstructured.Unstructured{}
		text = strings.NewReplacer("#", Hidden, "%", changed).Replace(text)
		if err := yaml.Unmarshal([]byte(text), &obj.Object); err != nil {
			t.Fatal(err)
		}
		return obj
	}
	var r Redactor
	r.AddVariable("PASSWORD", "n3w-value")
	for rule, c := range map[string][4]string{
		"names count, in env and in args": {
			`{env: [{name: DB_PASSWORD, value: a}, {name: B, value: b}], args: [--token, c, d]}`,
			`{env: [{name: DB_PASSWORD, value: e}, {name: B, value: f}], args: [--token, c]}`,
			`{env: [{name: DB_PASSWORD, value: "#"}, {name: B, value: b}], args: [--token, "#", d]}`,
			`{env: [{name: DB_PASSWORD, value: "%"}, {name: B, value: f}], args: [--token, "#"]}`,
		},
		"a value that stays hides nothing else": {
			`{login: app/n3w-value, image: a}`, `{login: app/n3w-value, image: b}`, `{login: "app/#", image: a}`,
			`{login: "app/#", image: b}`,
		},
		"a rotated value hides the lines that go": {
			`{a: old-value, b: "one\nlogin old-value", c: same}`, `{a: n3w-value, b: "one\nlogin n3w-value", c: same}`,
			`{a: "#", b: "one\n#", c: same}`, `{a: "%", b: "one\nlogin #", c: same}`,
		},
		"a Secret's values are compared as they are meant": {
			`{apiVersion: v1, kind: Secret, data: {a: eA==, b: dHJ1ZQ==}}`,
			`{apiVersion: v1, kind: Secret, stringData: {a: x, b: "false"}}`,
			`{apiVersion: v1, kind: Secret, data: {a: "#", b: "#"}}`, `{apiVersion: v1, kind: Secret, data: {a: "#", b: "%"}}`,
		},
		"what is below such a name counts, and so do keys": {
			`{}`, `{passwords: {alice: a}, secret: {secretName: s, items: [{key: k, path: p}]}, n3w-value: admin}`,
			`{}`, `{passwords: {alice: "#"}, secret: {secretName: s, items: [{key: k, path: p}]}, "#": admin}`,
		},
		"a schema stays": {
			`{kind: CustomResourceDefinition, description: "token: a JWT"}`,
			`{kind: CustomResourceDefinition, description: "token: a JWT"}`,
			`{kind: CustomResourceDefinition, description: "token: a JWT"}`,
			`{kind: CustomResourceDefinition, description: "token: a JWT"}`,
		},
	} {
		live, desired := parse(c[0]), parse(c[1])
		hid := r.Objects(live, desired)
		if diff := cmp.Diff([]any{parse(c[2]), parse(c[3]), c[1] != c[3]}, []any{live, desired, hid}); diff != "" {
			t.Errorf("%s (-want +got):\n%s", rule, diff)
		}
	}
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{
		`{"password":"a"}`, `x \"token\":\"`, "--secret '", "<pass>", "password: |\n  a", "a://b:c@d",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		const value = "~known~"
		var r Redactor
		r.AddVariable("TOKEN", value)
		if got := r.Text(text + value + text); strings.Contains(got, value) {
			t.Errorf("%q became %q", text, got)
		}
	})
}
