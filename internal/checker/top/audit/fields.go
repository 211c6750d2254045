package audit

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"strconv"
	"time"

	"github.com/settle/settle/internal/checker/diagnose"
)

// draft is an event while its record is being read. The slices share memory with the record.
type draft struct {
	event
	id, stage, uri    []byte
	received, logged  []byte
	request, response rawBody
	hasUser           bool
	// exported is when a log service took the record in, and line where that is in the file.
	exported []byte
	line     int
}

func (d *draft) isEvent() bool { return d.Verb != "" && (d.id != nil || d.uri != nil || d.hasUser) }

// object reads an audit event, a row of AKS's tables (the capitalised keys), an entry of GKE's log,
// or an envelope around those.
func (p *parser) object(in *decoder, d *draft) {
	undated := len(p.undated)
	for key := range in.members {
		p.member(in, d, key)
	}
	if len(p.undated) > undated {
		p.dateByEnvelope(undated, d.exported)
		p.dateByEnvelope(undated, d.logged)
	}
	if in.fault != "" || !d.isEvent() {
		return
	}
	stamp := d.received
	if len(stamp) == 0 {
		stamp = d.logged
	}
	at, ok := parseTime(stamp)
	if !ok {
		in.fail(noTime)
		return
	}
	p.date(0, at)
	p.add(d, at)
}

func (p *parser) member(in *decoder, d *draft, key []byte) {
	switch string(key) {
	case "auditID", "AuditId":
		d.id = in.text()
	case "stage", "Stage":
		d.stage = in.lenientText()
	case "requestURI", "RequestUri":
		d.uri = in.text()
	case "verb", "Verb":
		d.Verb = diagnose.Verb(p.names.name(in.text()))
	case "userAgent", "UserAgent":
		d.Agent = p.names.name(in.lenientText())
	case "user", "User":
		d.hasUser = true
		d.User = cmp.Or(d.User, p.stringAt(in.object(), "username"))
	case "impersonatedUser":
		d.User = cmp.Or(p.stringAt(in.object(), "username"), d.User)
	case "objectRef", "ObjectRef":
		p.objectRef(in.object(), &d.event)
	case "responseStatus", "ResponseStatus":
		d.Code = statusCode(in.object())
	case "requestObject", "RequestObject":
		d.request = readBody(in)
	case "responseObject", "ResponseObject":
		d.response = readBody(in)
	case "requestReceivedTimestamp", "RequestReceivedTime":
		d.received = in.text()
	case "stageTimestamp", "TimeGenerated":
		d.logged = in.lenientText()
	case "timestamp":
		d.logged = timestamp(in.value())
	case "time", "@timestamp":
		d.exported = in.lenientText()
	case "protoPayload":
		p.gkePayload(in, d)
	case "operation":
		gkeOperation(in.object(), d)
	case "labels":
		// GKE logs no query, and marks a dry run with this label instead.
		d.DryRun = p.stringAt(in.object(), "command.gke.io/dryRun") != ""
	case "message", "@message", "value", "properties", "log", "log_s":
		p.value(in)
	default:
		if holdsList(key) {
			p.value(in)
		} else {
			in.value()
		}
	}
}

// timestamp returns the text of a time, which CloudWatch gives as a number of milliseconds.
func timestamp(value []byte) []byte {
	if text := unquote(value); text != nil {
		return text
	}
	milliseconds, err := strconv.ParseInt(string(value), 10, 64)
	if err != nil {
		return nil
	}
	return time.UnixMilli(milliseconds).UTC().AppendFormat(nil, time.RFC3339Nano)
}

// stringAt reads an object, and returns one of its strings.
func (p *parser) stringAt(in *decoder, key string) (value string) {
	for k := range in.members {
		if string(k) == key {
			value = p.names.name(in.lenientText())
		} else {
			in.value()
		}
	}
	return value
}

func (p *parser) objectRef(in *decoder, e *event) {
	for key := range in.members {
		switch string(key) {
		case "resource":
			e.Resource.Resource = p.names.name(in.text())
		case "apiGroup":
			e.Resource.Group = p.names.name(in.text())
		case "apiVersion":
			e.Resource.Version = p.names.name(in.text())
		case "subresource":
			e.Subresource = p.names.name(in.text())
		case "namespace":
			e.Namespace = p.names.name(in.text())
		case "name":
			e.Name = p.names.name(in.text())
		default:
			in.value()
		}
	}
	if in.fault != "" {
		e.Resource.Resource = "" // the group may be lost, so the URI names the object instead
	}
}

func statusCode(in *decoder) (code int) {
	for key := range in.members {
		if string(key) == "code" {
			code = in.integer()
		} else {
			in.value()
		}
	}
	return code
}

// add completes an event, and keeps it if there is a use for it.
func (p *parser) add(d *draft, at int64) {
	p.out.found++
	p.latest = at
	e := &d.event
	e.Time, e.OwnTime = at, len(d.received) > 0
	switch string(d.stage) {
	case "RequestReceived":
		e.Stage = received
	case "ResponseStarted":
		e.Stage = started
	}
	e.readQuery(d.uri, &p.names)
	if e.Resource.Resource == "" {
		e.readURI(d.uri)
	}
	if e.Resource.Group == "" {
		e.Resource.Version = "v1" // the only one, and without it a Secret would not be known for one
	}
	if e.Resource.Resource == "namespaces" && e.Resource.Group == "" {
		e.Namespace = ""
	}
	if len(d.id) > 0 {
		// A client may choose its audit ID, and use it for other requests too.
		e.ID = maphash.Bytes(seed, d.id) ^ maphash.Comparable(seed, [2]string{string(e.Verb), e.Resource.Resource})
	}
	if e.Verb == diagnose.Delete || e.Verb == diagnose.DeleteCollection {
		e.DryRun = e.DryRun || bytes.Contains(d.request.join(), []byte(`"dryRun"`))
		d.request = rawBody{}
	}
	e.OutOfScope = !p.scope.has(e)
	if e.OutOfScope && (!e.isSecret() || d.request.head == nil && d.response.head == nil) {
		return
	}
	diagnosed := e.writes() && e.Verb != diagnose.DeleteCollection && !diagnose.Routine(e.Resource.GroupResource())
	if diagnosed || e.isSecret() {
		e.Request, e.Response = d.request.join(), d.response.join()
	}
	p.out.events = append(p.out.events, *e)
}
