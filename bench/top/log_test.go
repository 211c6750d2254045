//go:build linux

package top_test

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"testing"
	"time"

	"github.com/settle/settle/internal/checker/diagnose"
)

// mix is an audit policy, on a cluster of 2,000 nodes and 20,000 Deployments of which one loops.
type mix struct {
	name string
	// bodies logs writes with request and response, and routine adds the cluster's reads and lease renewals.
	bodies, routine bool
	cause           diagnose.Cause
}

var mixes = []mix{
	{"metadata", false, true, diagnose.Unknown},
	{"writes-with-bodies", true, true, diagnose.Clock},
	{"nothing-but-bodies", true, false, diagnose.Clock},
}

const (
	nodes       = 2000
	deployments = 20000
)

type generator struct {
	mix
	*rand.Rand
	out      *bufio.Writer
	now      time.Time
	bytes    int
	requests int
	replicas [deployments]int
}

// writeLog writes at least size bytes as kube-apiserver would, at 500 requests a second, and returns how
// many it logged.
func writeLog(b *testing.B, name string, m mix, size int) int {
	file, err := os.Create(name)
	if err != nil {
		b.Fatal(err)
	}
	g := &generator{
		mix: m, Rand: rand.New(rand.NewPCG(1, 1)), out: bufio.NewWriterSize(file, 1<<20),
		now: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC),
	}
	for i := 0; g.bytes < size; i++ {
		g.now = g.now.Add(2 * time.Millisecond)
		switch turn := i % 100; {
		case turn%50 == 0:
			g.update("site-operator", "team-0", "looping", 1, g.now)
		case turn < 10:
			n := g.IntN(deployments)
			g.replicas[n]++
			g.update("deployment-controller", fmt.Sprint("team-", n%200), fmt.Sprint("service-", n), g.replicas[n], time.Time{})
		case !m.routine:
		case turn < 50:
			node := fmt.Sprint("node-", (i/100*40+turn)%nodes)
			g.event("system:node:"+node, "kubelet", "update", "coordination.k8s.io", "leases", "kube-node-lease", node, "", "")
		default:
			n := g.IntN(deployments)
			g.event(fmt.Sprint("system:node:node-", n%nodes), "kubelet", "get", "", "configmaps", fmt.Sprint("team-", n%200),
				fmt.Sprint("service-", n), "", "")
		}
	}
	if err := errors.Join(g.out.Flush(), file.Sync(), file.Close()); err != nil {
		b.Fatal(err)
	}
	return g.requests
}

func (g *generator) update(writer, namespace, name string, replicas int, stamp time.Time) {
	bodies := ""
	if g.bodies {
		object := func(version int) string {
			return fmt.Sprintf(deployment, name, namespace, version, replicas, stamp.Format(time.RFC3339Nano))
		}
		bodies = `"requestObject":` + object(g.requests) + `,"responseObject":` + object(g.requests+1) + ","
	}
	g.event("system:serviceaccount:kube-system:"+writer, writer, "update", "apps", "deployments", namespace, name,
		"status", bodies)
}

func (g *generator) event(user, program, verb, group, resource, namespace, name, subresource, bodies string) {
	const microseconds = "2006-01-02T15:04:05.000000Z"
	level, prefix := "Metadata", "/api"
	if bodies != "" {
		level = "RequestResponse"
	}
	ref := fmt.Sprintf(`"resource":%q,"namespace":%q,"name":%q,"apiVersion":"v1"`, resource, namespace, name)
	if group != "" {
		prefix, ref = "/apis/"+group, ref+`,"apiGroup":"`+group+`"`
	}
	if subresource != "" {
		ref += `,"subresource":"` + subresource + `"`
	}
	uri := path.Join(prefix, "v1/namespaces", namespace, resource, name, subresource)
	// A log is in the order of the responses, so the times of arrival are not quite in order.
	received := g.now.Add(-time.Duration(g.IntN(8000)) * time.Microsecond)
	n, _ := fmt.Fprintf(g.out, event, level, g.Uint32(), g.requests, uri, verb, user, program, ref, bodies,
		received.Format(microseconds), g.now.Format(microseconds))
	g.bytes += n // Flush reports an error
	g.requests++
}

const event = `{"kind":"Event","apiVersion":"audit.k8s.io/v1","level":"%s","auditID":"%08x-7c1e-4b5a-9d30-%012x",` +
	`"stage":"ResponseComplete","requestURI":"%s?timeout=10s","verb":"%s","user":{"username":"%s",` +
	`"groups":["system:nodes","system:authenticated"],"extra":{"authentication.kubernetes.io/credential-id":[` +
	`"X509SHA256=5b0d7c4e19a2f86d3c71e0b94a5f28d6c3e7190ab4d852f6e1c09a37b5d4f862"]}},"sourceIPs":["192.0.2.17"],` +
	`"userAgent":"%s/v1.34.3 (linux/amd64) kubernetes/df11db1","objectRef":{%s},"responseStatus":{"metadata":{},` +
	`"code":200},%s"requestReceivedTimestamp":"%s","stageTimestamp":"%s",` +
	`"annotations":{"authorization.k8s.io/decision":"allow","authorization.k8s.io/reason":""}}` + "\n"

const deployment = `{"kind":"Deployment","apiVersion":"apps/v1","metadata":{"name":"%[1]s","namespace":"%[2]s",` +
	`"uid":"0b6f4c1e-52d7-4e0a-%[1]s","resourceVersion":"%[3]d","generation":3,` +
	`"creationTimestamp":"2026-01-05T09:30:00Z","labels":{"app":"%[1]s","team":"%[2]s"},` +
	`"annotations":{"deployment.kubernetes.io/revision":"3"},"managedFields":[{"manager":"helm","operation":"Update",` +
	`"apiVersion":"apps/v1","time":"2026-01-05T09:30:00Z","fieldsType":"FieldsV1",` +
	`"fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:app":{},"f:team":{}}},"f:spec":{"f:progressDeadlineSeconds":{},` +
	`"f:replicas":{},"f:revisionHistoryLimit":{},"f:selector":{},"f:strategy":{"f:rollingUpdate":{".":{},` +
	`"f:maxSurge":{},"f:maxUnavailable":{}},"f:type":{}},"f:template":{"f:metadata":{"f:labels":{".":{},"f:app":{}}},` +
	`"f:spec":{"f:containers":{"k:{\"name\":\"web\"}":{".":{},"f:image":{},"f:imagePullPolicy":{},"f:name":{},` +
	`"f:resources":{".":{},"f:requests":{".":{},"f:cpu":{},"f:memory":{}}},"f:terminationMessagePath":{},` +
	`"f:terminationMessagePolicy":{}}},"f:dnsPolicy":{},"f:restartPolicy":{},"f:schedulerName":{},` +
	`"f:securityContext":{},"f:terminationGracePeriodSeconds":{}}}}}},{"manager":"kube-controller-manager",` +
	`"operation":"Update","apiVersion":"apps/v1","time":"2026-01-05T09:31:00Z","fieldsType":"FieldsV1",` +
	`"fieldsV1":{"f:status":{"f:conditions":{".":{},"k:{\"type\":\"Available\"}":{".":{},"f:lastTransitionTime":{},` +
	`"f:lastUpdateTime":{},"f:message":{},"f:reason":{},"f:status":{},"f:type":{}}},"f:observedGeneration":{},` +
	`"f:readyReplicas":{},"f:replicas":{}}},"subresource":"status"}]},"spec":{"replicas":50,` +
	`"selector":{"matchLabels":{"app":"%[1]s"}},"template":{"metadata":{"labels":{"app":"%[1]s"}},` +
	`"spec":{"containers":[{"name":"web","image":"registry.example/%[2]s/%[1]s:1.4.2",` +
	`"resources":{"requests":{"cpu":"100m","memory":"128Mi"}},"terminationMessagePath":"/dev/termination-log",` +
	`"terminationMessagePolicy":"File","imagePullPolicy":"IfNotPresent"}],"restartPolicy":"Always",` +
	`"terminationGracePeriodSeconds":30,"dnsPolicy":"ClusterFirst","securityContext":{},` +
	`"schedulerName":"default-scheduler"}},"strategy":{"type":"RollingUpdate",` +
	`"rollingUpdate":{"maxUnavailable":"25%%","maxSurge":"25%%"}},"revisionHistoryLimit":10,` +
	`"progressDeadlineSeconds":600},"status":{"observedGeneration":3,"replicas":50,"readyReplicas":%[4]d,` +
	`"conditions":[{"type":"Available","status":"True","lastUpdateTime":"%[5]s",` +
	`"lastTransitionTime":"2026-01-05T09:31:00Z","reason":"MinimumReplicasAvailable",` +
	`"message":"Deployment has minimum availability."}]}}`
