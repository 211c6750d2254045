package agent

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/api/dns/v1alpha1"
	"github.com/settle/settle/converge"
	"github.com/settle/settle/internal/controllers/dns/records"
	"github.com/settle/settle/internal/kube/errtext"
)

// An outcome is what a zone's pass did about one version of a record set.
type outcome struct {
	version version
	// notAccepted says why the zone is not served, if it is not.
	notAccepted notAccepted
	// failure is set if PowerDNS could not be brought in line.
	failure string
	// inParts is set while some of the names are yet to be sent.
	inParts bool
	names   []records.NameResult
	warning string
	// specSize is how many bytes the spec takes from the room that it shares with the status.
	specSize int
}

// notAccepted is the reason and message of a false Accepted condition, or zero.
type notAccepted struct{ reason, message string }

type version struct {
	uid        types.UID
	generation int64
	leaving    bool
}

func versionOf(set *v1alpha1.DNSRecordSet) version {
	return version{set.UID, set.Generation, set.DeletionTimestamp != nil}
}

// An outcomeKey names the zone too, since a record set that moves is in two zones' passes for a while.
type outcomeKey struct{ namespace, zone, set string }

func keyOf(set *v1alpha1.DNSRecordSet) outcomeKey {
	return outcomeKey{set.Namespace, set.Spec.DNSZoneRef.Name, set.Name}
}

// outcomeOf returns the outcome of this very version of a record set, once its zone's pass has published it.
func (a *agent) outcomeOf(p *converge.Pass, set *v1alpha1.DNSRecordSet) (_ outcome, known bool) {
	o, _ := a.outcomes.Get(p, keyOf(set))
	return o, o.version == versionOf(set)
}

// outcomes says what became of each record set.
func (j *job) outcomes(z zoneState, refused notAccepted, failure error) map[outcomeKey]outcome {
	warnings, undeleted := j.plan.Warnings(z.sources), j.undeleted()
	outcomes := make(map[outcomeKey]outcome, len(z.sets))
	for i := range z.sets {
		set := &z.sets[i]
		o := outcome{version: versionOf(set), notAccepted: refused, specSize: z.usages[i].Size}
		switch {
		case failure != nil:
			o.failure = errtext.Stable(failure)
		case o.version.leaving && undeleted != nil:
			o.failure = errtext.Stable(undeleted)
		}
		if z.usages[i].Exceeds && refused.reason == "" {
			o.notAccepted = z.pastLimit
		}
		o.warning = summarizeWarnings(warnings[set.Name])
		o.names, o.inParts = j.results(set.Name)
		outcomes[keyOf(set)] = o
	}
	return outcomes
}

// results adds to the plan's result for each name of a record set what PowerDNS made of it.
func (j *job) results(set string) (names []records.NameResult, inParts bool) {
	if j.diff == nil {
		return j.plan.Results[set], false
	}
	names = j.diff.Results(set)
	for i := range names {
		name := &names[i]
		if isRefused(*name) {
			continue
		}
		inParts = inParts || j.unsent[name.Key]
		if message, refused := j.refused[name.Key]; refused {
			name.Reason, name.Message = v1alpha1.ReasonPDNSError, ""
			if message != "" {
				name.Message = name.Name + ": " + message
			}
		}
	}
	return names, inParts
}

func summarizeWarnings(warnings []records.Warning) string {
	var messages []string
	for _, w := range warnings[:min(len(warnings), maxWarnings)] {
		messages = append(messages, errtext.Cut(w.Message, maxNameMessage))
	}
	if more := len(warnings) - maxWarnings; more > 0 {
		messages = append(messages, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(messages, "; ")
}
