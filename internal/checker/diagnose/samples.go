package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/settle/settle/internal/kube/errtext"
)

// Stage is how far the writer has ever got with a sample.
type Stage int

// The stages, in order.
const (
	// Untouched means that it wrote at most the samples' status and finalizers.
	Untouched Stage = iota
	// Acted means that it changed something else.
	Acted
	// Deployed means that it made something that only a kubelet or another controller can make ready.
	Deployed
	// Ready means that the sample's status said so.
	Ready
)

// SampleState says whether a sample works. Quiet about one that never does would say nothing.
type SampleState struct {
	Object Ref
	Stage  Stage
	// Stuck means that it does not work, and Waiting that it only waits for what cannot run here.
	Stuck, Waiting bool
	// Detail has whole sentences: what its status says, which requests were refused, and what to do.
	Detail string
}

// setup is what shows whether the samples work. Its maps are keyed by [sampleKey].
type setup struct {
	// applied is set by the first sample, and over by the first edit that could itself be a reason to fail.
	applied, over bool
	acted         bool
	refusals      []*refusal
	ready         map[Ref]bool
	// deployed holds the owners of the children that wait, with the zero Ref for those that no sample owns.
	deployed map[Ref]bool
	warnings map[Ref]string
}

func sampleKey(kind, namespace, name string) Ref {
	return Ref{Kind: kind, Namespace: namespace, Name: name}
}

// passiveKinds work as soon as they are stored.
var passiveKinds = []string{
	"ConfigMap", "Secret", "Namespace", "ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding",
	"NetworkPolicy", "ResourceQuota", "LimitRange", "PodDisruptionBudget", "Service", "ServiceMonitor", "PodMonitor",
}

func (a *Analyzer) noteSetup(key objectKey, x *Exchange, e *Effect) {
	s := &a.setup
	if isEvent(key.resource) && !s.over {
		a.noteEvent(x.Body)
	}
	if e.Routine {
		return
	}
	a.noteRefusal(key, x)
	if e.Outcome == Read || e.Outcome == Failed || e.Outcome == Unchanged {
		return
	}
	ref := sampleKey(e.Object.Kind, e.Object.Namespace, e.Object.Name)
	_, isSample := s.ready[ref]
	if isSample || x.Probe && !s.over && e.Outcome != Changed && slices.Contains(a.opts.Parents, ref.Name) {
		s.applied, s.ready[ref] = true, s.ready[ref] || statementOf(x.Stored["status"]).readiness == ready
	}
	if x.Probe || !s.applied {
		return
	}
	s.acted = s.acted || !isSample || slices.ContainsFunc(e.Changes, func(c Change) bool {
		return !Under(c.Path, ".status") && !Under(c.Path, ".metadata.finalizers") && !strings.Contains(c.Path, "kopf")
	})
	waits := !slices.Contains(passiveKinds, ref.Kind) || text(x.Stored, "spec", "type") == "LoadBalancer"
	if e.Outcome == Created && waits {
		owner := sampleKey(text(firstOwner(x.Stored), "kind"), ref.Namespace, text(firstOwner(x.Stored), "name"))
		if _, known := s.ready[owner]; !known {
			owner = Ref{}
		}
		s.deployed[owner] = true
	}
}

func (a *Analyzer) noteEvent(event any) {
	for about, message := range map[string]string{"involvedObject": "message", "regarding": "note"} {
		ref := sampleKey(text(event, about, "kind"), text(event, about, "namespace"), text(event, about, "name"))
		_, isSample := a.setup.ready[ref]
		if isSample && text(event, "type") != "Normal" && complains(text(event, message)) {
			a.setup.warnings[ref] = text(event, message)
		}
	}
}

var (
	// waitingWords tell of Pods that do not run, or do not answer.
	waitingWords = regexp.MustCompile(`(?i)wait|\bready|unready|notready|availab|running|health|rollout|` +
		`\bpods?\b|replica|deployment|statefulset|daemonset|\bjobs?\b|\bnodes?\b|instance|member|leader|primary|` +
		`master|quorum|endpoint|\bdial\b|connect|\bping\b|no such host|time(d )?out|deadline|reach`)
	loggedError = regexp.MustCompile(`\berr(?:or)?"?[=:] ?"((?:[^"\\]|\\.)*)"`)
	lostRaces   = regexp.MustCompile(`has been modified|already exists`)
)

// failedPass returns the error with which controller-runtime's log says that an object's passes keep failing.
func failedPass(log, name string) string {
	var failures []string
	for line := range strings.Lines(log) {
		m := loggedError.FindStringSubmatch(line)
		ofPass := strings.Contains(line, "Reconciler error") && strings.Contains(line, name)
		if m != nil && ofPass && !lostRaces.MatchString(line) {
			failures = append(failures, strings.ReplaceAll(m[1], `\"`, `"`))
		}
	}
	if len(failures) < 3 {
		return ""
	}
	return failures[len(failures)-1]
}

// StateOf judges a sample by its stored version, the requests so far and the end of the writer's log.
func (a *Analyzer) StateOf(sample map[string]any, log string) SampleState {
	s := &a.setup
	ref := sampleKey(text(sample, "kind"), text(sample, "metadata", "namespace"), text(sample, "metadata", "name"))
	state := SampleState{Object: ref}
	state.Object.APIVersion = text(sample, "apiVersion")
	says := statementOf(sample["status"])
	switch {
	case s.ready[ref] || says.readiness == ready:
		state.Stage = Ready
		return state
	case s.deployed[ref] || s.deployed[Ref{}]:
		state.Stage = Deployed
	case s.acted:
		state.Stage = Acted
	}
	failure := cmp.Or(failedPass(log, ref.Name), s.warnings[ref])
	dangling := a.danglingIn("", sample["spec"], ref.Namespace)
	rejected := slices.ContainsFunc(s.refusals, func(r *refusal) bool { return r.rejected && r.n >= 2 })
	// What an operator logs or looks for may be optional. What its summary names is not.
	needs := says.readiness >= notReady && (len(a.missingIn(says.message)) > 0 || mentions(says.message, dangling))
	switch {
	case rejected || needs:
		state.Stuck = true
	case says.readiness == failed && says.message != "" && !waitingWords.MatchString(says.message):
		state.Stuck = true
	case state.Stage == Deployed, says.readiness == notReady && len(s.deployed) > 0:
		state.Waiting = says.readiness >= notReady
	case says.readiness >= notReady:
		state.Stuck = true
	case state.Stage == Acted || says.readiness == unstated && hasResults(sample["status"]):
		state.Stuck = len(a.missingIn(failedPass(log, ref.Name))) > 0 || slices.ContainsFunc(s.refusals, (*refusal).backsOff)
	default:
		state.Stuck = says.readiness == complaining || failure != "" || len(s.refusals) > 0 || len(dangling) > 0
	}
	if state.Stuck {
		state.Detail = a.explainStuck(says, failure, dangling)
	} else if state.Waiting {
		state.Detail = a.sentence("Its status says", says.String())
	}
	return state
}

func mentions(message string, things []missing) bool {
	words := tokenPattern.FindAllString(message, -1)
	return slices.ContainsFunc(things, func(m missing) bool {
		_, name, _ := strings.Cut(m.name, "/")
		named := slices.Contains(words, m.name) || slices.Contains(words, name)
		return named && strings.Contains(strings.ToLower(message), strings.ToLower(m.kind))
	})
}

// hasResults reports whether a status holds more than the note that the object was seen.
func hasResults(status any) bool {
	fields, _ := status.(map[string]any)
	return !empty(mergePatch(fields, map[string]any{"observedGeneration": nil}))
}

func (a *Analyzer) explainStuck(says statement, failure string, dangling []missing) string {
	var sentences []string
	if says.readiness != unstated {
		sentences = append(sentences, a.sentence("Its status says", says.String()))
	}
	if failure != "" && says.message == "" {
		sentences = append(sentences, a.sentence("The operator reports:", failure))
	}
	// Beside a rejected write, what was not found is mostly the children that were to follow.
	refusals := slices.DeleteFunc(slices.Clone(a.setup.refusals), func(r *refusal) bool { return !r.rejected })
	rejected := len(refusals) > 0
	if !rejected {
		refusals = a.setup.refusals
	}
	for _, r := range refusals[:min(len(refusals), maxMissing)] {
		sentences = append(sentences, a.sentence("The server refused the", r.String()))
	}
	lacks := a.missingIn(says.message + "\n" + failure)
	if len(lacks) == 0 && !rejected {
		lacks = union(a.missingFrom(refusals), dangling, maxMissing)
	}
	for _, m := range lacks {
		sentences = append(sentences, a.Scrub(m.advice()))
	}
	return strings.Join(sentences, " ")
}

// Lacks says what to do about the Secrets, ConfigMaps and CRDs that a log, or a request, shows to be missing.
func (a *Analyzer) Lacks(log string) string {
	var sentences []string
	for _, m := range union(a.missingIn(log), a.missingFrom(a.setup.refusals), maxMissing) {
		sentences = append(sentences, a.Scrub(m.advice()))
	}
	return strings.Join(sentences, " ")
}

// sentence quotes foreign text. It is cleaned before the cut, which could make a credential unrecognisable.
func (a *Analyzer) sentence(start, quoted string) string {
	const longest = 400
	quoted = strings.Join(strings.Fields(a.Scrub(quoted)), " ")
	return fmt.Sprintf("%s %s.", start, strings.TrimSuffix(errtext.Cut(quoted, longest), "."))
}
