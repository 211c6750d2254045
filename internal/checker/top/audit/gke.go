package audit

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/settle/settle/internal/checker/diagnose"
)

// httpCodes turns the google.rpc.Code of an entry back into an HTTP status.
var httpCodes = map[int]int{
	0: http.StatusOK, 3: http.StatusBadRequest, 4: http.StatusGatewayTimeout, 5: http.StatusNotFound,
	6: http.StatusConflict, 7: http.StatusForbidden, 8: http.StatusTooManyRequests, 9: http.StatusBadRequest,
	10: http.StatusConflict, 11: http.StatusBadRequest, 12: http.StatusNotImplemented,
	14: http.StatusServiceUnavailable, 16: http.StatusUnauthorized,
}

// gkePayload reads the AuditLog of a Cloud Logging entry. Entries of other services are left without a verb.
func (p *parser) gkePayload(in *decoder, d *draft) {
	var service, method, resource string
	code := 0
	for key := range in.members {
		switch string(key) {
		case "serviceName":
			service = p.names.name(in.text())
		case "methodName":
			method = p.names.name(in.text())
		case "resourceName":
			resource = p.names.name(in.text())
		case "authenticationInfo":
			d.User = p.stringAt(in.object(), "principalEmail")
		case "requestMetadata":
			d.Agent = p.stringAt(in.object(), "callerSuppliedUserAgent")
		case "status":
			code = statusCode(in)
		case "request":
			d.request = readBody(in)
		case "response":
			d.response = readBody(in)
		default:
			in.value()
		}
	}
	if service != "k8s.io" && !strings.HasPrefix(method, "io.k8s.") {
		return
	}
	d.hasUser = true
	// io.k8s.apps.v1.deployments.status.update
	d.Verb = diagnose.Verb(method[strings.LastIndexByte(method, '.')+1:])
	d.Code = cmp.Or(httpCodes[code], http.StatusInternalServerError)
	// apps/v1/namespaces/default/deployments/web/status, but also "readyz" or "apis/apps/v1".
	parts := strings.SplitN(resource, "/", 3)
	if len(parts) == 3 && strings.HasPrefix(parts[1], "v") && parts[0] != "openapi" {
		if parts[0] == "core" {
			parts[0] = ""
		}
		d.readPath(parts[0], parts[1], parts[2])
	}
}

// gkeOperation reads what ties together the first and the last entry of a long request.
func gkeOperation(in *decoder, d *draft) {
	first, last := false, false
	for key := range in.members {
		switch string(key) {
		case "id":
			d.id = in.lenientText()
		case "first":
			first = string(in.value()) == "true"
		case "last":
			last = string(in.value()) == "true"
		default:
			in.value()
		}
	}
	if first && !last {
		d.Stage = started
	}
}
