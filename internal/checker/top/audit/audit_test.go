package audit

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/runtime"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	auditpolicy "k8s.io/apiserver/pkg/audit/policy"

	"github.com/settle/settle/internal/checker/report"
	"github.com/settle/settle/internal/checker/top"
)

func at(stage auditv1.Stage) func(*auditv1.Event) {
	return func(e *auditv1.Event) {
		e.Stage = stage
		if stage == auditv1.StageRequestReceived {
			metadataOnly(e)
			e.ResponseStatus = nil
		}
	}
}

func verb(v string) func(*auditv1.Event) { return func(e *auditv1.Event) { e.Verb = v } }

func body(request, response string) func(*auditv1.Event) {
	return func(e *auditv1.Event) {
		e.RequestObject, e.ResponseObject = (&runtime.Unknown{Raw: []byte(request)}), nil
		if response != "" {
			e.ResponseObject = &runtime.Unknown{Raw: []byte(response)}
		}
	}
}

func TestARequestCountsOnce(t *testing.T) {
	lines := []string{
		write(0, "a", at("RequestReceived")), write(0, "a"),
		write(1, "", verb("watch"), at("RequestReceived")), write(1, "", verb("watch"), at("ResponseStarted")),
		write(2, "b", at("RequestReceived")),
		write(2, "b", at("Panic"), func(e *auditv1.Event) { e.ResponseStatus.Code = 500 }),
		write(3, "c", func(e *auditv1.Event) { e.AuditID = "id-0" }), // a client chose the ID of an earlier request
		write(1, "", verb("watch")),
		write(4, "d", at("RequestReceived")), // the log ends before its response
	}
	for range 2 {
		expect(t, read(t, piped(join(lines))), "Read 5 requests in 9 audit events", "site manager 4 4.0/s ? 1 1 0\n",
			"no response for 1 request.")
		slices.Reverse(lines)
	}
}

func TestWritesThatChangeNothing(t *testing.T) {
	const quota = `{"apiVersion":"v1","kind":"ResourceQuota","metadata":{"name":"web","resourceVersion":"5"},` +
		`"spec":{"hard":{"cpu":"%s"}}}`
	log := repeat(20, func(i int) string {
		return write(50*i, "", body(fmt.Sprintf(quota, "0.5"), fmt.Sprintf(quota, "500m")), func(e *auditv1.Event) {
			e.ObjectRef.Resource = "resourcequotas"
		})
	})
	expect(t, read(t, piped(join(log))), "warning spelling", "Paths .spec.hard.cpu", "19 writes changed nothing",
		"Quiet while observed (1 warning)")
}

func TestWriters(t *testing.T) {
	for name, tc := range map[string]struct {
		as   func(e *auditv1.Event, who string)
		want string
	}{
		"two programs of one name": {func(e *auditv1.Event, who string) { e.User.Username = who },
			"manager (blue), manager (green)"},
		"two field managers": {func(e *auditv1.Event, who string) {
			e.RequestURI += "?timeout=1s&fieldManager=my%20" + who
		}, "my blue (site), my green (site)"},
		"impersonation": {func(e *auditv1.Event, who string) {
			e.ImpersonatedUser = &authenticationv1.UserInfo{Username: who}
		}, "manager (blue), manager (green)"},
	} {
		t.Run(name, func(t *testing.T) {
			log := repeat(40, func(i int) string {
				who := []string{"blue", "green"}[i%2]
				return write(i, who, func(e *auditv1.Event) { tc.as(e, who) })
			})
			expect(t, read(t, piped(join(log))), "error fight", "Writers "+tc.want)
		})
	}
	t.Run("a delete names no field manager", func(t *testing.T) {
		log := repeat(40, func(i int) string {
			if i%2 == 1 {
				return write(i, "", metadataOnly, verb("delete"))
			}
			return write(i, "", metadataOnly, verb("create"), func(e *auditv1.Event) { e.RequestURI += "?fieldManager=sites" })
		})
		expect(t, read(t, piped(join(log))), "error recreate", "Writers sites (site)")
	})
}

func TestWhatIsNoLoop(t *testing.T) {
	for name, edit := range map[string]func(e *auditv1.Event, i int){
		"dry runs":        func(e *auditv1.Event, i int) { e.RequestURI += "?dryRun=All&continue=" + fmt.Sprint(i) },
		"generated names": func(e *auditv1.Event, _ int) { e.Verb, e.ObjectRef.Name = "create", "" },
		"tokens":          func(e *auditv1.Event, _ int) { e.Verb, e.ObjectRef.Subresource = "create", "token" },
		"health checks":   func(e *auditv1.Event, _ int) { e.Verb, e.RequestURI, e.ObjectRef = "get", "/readyz", nil },
		"discovery": func(e *auditv1.Event, _ int) {
			e.Verb, e.RequestURI, e.ObjectRef = "get", "/apis/apps/v1?timeout=32s", nil
		},
		"pages of a list": func(e *auditv1.Event, i int) { e.Verb, e.RequestURI = "list", fmt.Sprint("/?continue=", i) },
		"a lease": func(e *auditv1.Event, _ int) {
			e.ObjectRef.APIGroup, e.ObjectRef.Resource = "coordination.k8s.io", "leases"
		},
	} {
		t.Run(name, func(t *testing.T) {
			log := repeat(100, func(i int) string { return write(i, "", metadataOnly, func(e *auditv1.Event) { edit(e, i) }) })
			expect(t, read(t, piped(join(log))), "Read 100 requests", "Quiet while observed\n")
		})
	}
}

func TestReadingAgainWhatHasBeenWrittenIsNoPoll(t *testing.T) {
	log := repeat(100, func(i int) string {
		if i%10 == 0 {
			return write(i, "", metadataOnly)
		}
		return write(i, "", metadataOnly, verb("get"))
	})
	expect(t, read(t, piped(join(log))), "Quiet while observed\n")
}

func TestAWriteThatLostARaceIsNoStepBack(t *testing.T) {
	const object = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"web","uid":"1","resourceVersion":"%d"},` +
		`"data":{"value":"%s"}}`
	log := []string{
		write(0, "", body("{}", fmt.Sprintf(object, 10, "new"))),
		write(1, "", body("{}", fmt.Sprintf(object, 9, "old"))),
		write(2, "", body("{}", fmt.Sprintf(object, 10, "new"))),
	}
	expect(t, read(t, piped(join(log))), "ConfigMap shop/web 3 3.0/s 1 0", "!.data.value")
}

func TestAMergePatchWithoutItsResponseStillShowsThePath(t *testing.T) {
	log := repeat(40, func(i int) string {
		return write(i, "", verb("patch"),
			body(fmt.Sprintf(`{"data":{"hosts":%q}}`, []string{"a,b,c", "c,a,b", "b,c,a"}[i%3]), ""))
	})
	expect(t, read(t, piped(join(log))), "error order", "Paths .data.hosts", "For 40 of them the request stood in")
}

func TestThePolicyIsOneThatTheAPIServerAccepts(t *testing.T) {
	log := repeat(3, func(i int) string {
		return write(i, "", metadataOnly, func(e *auditv1.Event) {
			e.ObjectRef.Resource = []string{"secrets", "configmaps", "configmaps"}[i]
		})
	})
	notes := read(t, piped(join(log))).Notes
	_, printed, _ := strings.Cut(notes[len(notes)-1], "\n")
	policy, err := auditpolicy.LoadPolicyFromBytes([]byte(printed))
	if err != nil {
		t.Fatalf("%v:\n%s", err, printed)
	}
	rule := policy.Rules[0]
	if rule.Level != "RequestResponse" || len(rule.Resources) != 1 ||
		!slices.Equal(rule.Resources[0].Resources, []string{"configmaps", "configmaps/status"}) {
		t.Errorf("the first rule is %+v", rule)
	}
}

func TestScope(t *testing.T) {
	log := join([]string{
		write(0, ""),
		write(1, "", func(e *auditv1.Event) { e.ObjectRef.Namespace, e.ObjectRef.Name = "other", "db" }),
		write(2, "", func(e *auditv1.Event) {
			e.ObjectRef.APIGroup, e.ObjectRef.Resource = "networking.k8s.io", "networkpolicies"
		}),
	})
	for _, tc := range []struct{ namespace, target, want string }{
		{"shop", "cm,NetworkPolicy", "Read 2 requests"},
		{"", "configmap/db", "Read 1 request "},
		{"", "networkpolicies.networking", "Read 1 request "},
		{"", "cm,web", "No request concerns web."},
		{"", "networkpolicies.example.com", "Inconclusive: no request in the log matches"},
	} {
		opts := piped(log)
		opts.Namespace = tc.namespace
		opts.Targets, _ = top.ParseTargets([]string{tc.target})
		expect(t, read(t, opts), tc.want)
	}
}

func TestAnEventWithoutAnObjectRefIsNamedByItsURI(t *testing.T) {
	for uri, want := range map[string]string{
		"/api/v1/namespaces/shop/pods?limit=500": "Object Pod shop/", "/apis/apps/v1/deployments": "Object Deployment\n",
	} {
		log := repeat(40, func(i int) string {
			return write(i, "", metadataOnly, func(e *auditv1.Event) { e.Verb, e.RequestURI, e.ObjectRef = "list", uri, nil })
		})
		expect(t, read(t, piped(join(log))), "error no-backoff", want)
	}
}

func TestAValueOfASecretIsNeverShown(t *testing.T) {
	const secret = `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"web",%s},%s}`
	plain := []string{"zq1", "zq2"} // too short to be recognised elsewhere
	for name, edit := range map[string]func(e *auditv1.Event, value string){
		"a response": func(e *auditv1.Event, value string) {
			object := fmt.Sprintf(secret, `"uid":"1"`, `"data":{"pin":"`+base64.StdEncoding.EncodeToString([]byte(value))+`"}`)
			body(object, object)(e)
		},
		"stringData": func(e *auditv1.Event, value string) {
			body(fmt.Sprintf(secret, `"uid":"1"`, `"stringData":{"pin":"`+value+`"}`), "")(e)
		},
		"kubectl's annotation": func(e *auditv1.Event, value string) {
			object := fmt.Sprintf(secret, `"annotations":{"kubectl.kubernetes.io/last-applied-configuration":"`+value+`"}`,
				`"type":"Opaque"`)
			body(object, object)(e)
		},
		"a patch without a version": func(e *auditv1.Event, value string) {
			e.Verb, e.ObjectRef.APIVersion = "patch", ""
			body(`{"stringData":{"pin":"`+value+`"}}`, "")(e)
		},
	} {
		t.Run(name, func(t *testing.T) {
			opts := piped(join(repeat(40, func(i int) string {
				return write(i, "", func(e *auditv1.Event) {
					e.ObjectRef.Resource = "secrets"
					edit(e, plain[i%2])
				})
			})))
			opts.Timeline = true
			r := read(t, opts)
			for _, format := range []report.Format{report.Text, report.JSON, report.HTML} {
				var out strings.Builder
				err := r.Write(&out, format)
				shown := out.String()
				if err != nil || !strings.Contains(shown, "(hidden, 3 bytes)") || strings.Contains(shown, "zq") ||
					strings.Contains(shown, "enE") {
					t.Errorf("%s: %v:\n%s", format, err, shown)
				}
			}
		})
	}
}

func TestSecretsStayHiddenAndMarkupStaysText(t *testing.T) {
	const password, hostile = "open-sesame", "<script>\x1b[2J\u202e"
	encoded := base64.StdEncoding.EncodeToString([]byte(password))
	log := repeat(40, func(i int) string {
		return write(i, []string{hostile + password, "b"}[i%2], func(e *auditv1.Event) {
			e.ObjectRef.Name, e.User.Username, e.UserAgent = hostile, hostile, hostile
		})
	})
	// The value is seen in a Secret only afterwards, in a list of another namespace.
	log = append(log, write(40, "", verb("list"),
		body("{}", `{"kind":"SecretList","items":[{"data":{"password":"`+encoded+`"}}]}`), func(e *auditv1.Event) {
			e.ObjectRef = &auditv1.ObjectReference{Resource: "secrets", APIVersion: "v1", Namespace: "vault"}
		}))
	opts := piped(join(log))
	opts.Namespace, opts.Timeline = "shop", true
	r := read(t, opts)
	for format, raw := range map[report.Format][]string{
		report.Text: {"\x1b", "\u202e"}, report.JSON: {"\x1b"}, report.HTML: {"\x1b", "\u202e", "<script>"},
	} {
		var out strings.Builder
		if err := r.Write(&out, format); err != nil || !strings.Contains(out.String(), "(hidden)") {
			t.Errorf("%s: %v:\n%s", format, err, &out)
		}
		for _, unwanted := range append(raw, password, encoded) {
			if strings.Contains(out.String(), unwanted) {
				t.Errorf("%s has %q", format, unwanted)
			}
		}
	}
}
