package localcluster

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"

	"github.com/settle/settle/internal/kube/localcluster/child"
	"github.com/settle/settle/internal/kube/manifest"
)

// An Extension is an aggregated API server that takes the flags of k8s.io/apiserver.
type Extension struct {
	// Command starts it. The flags for its address, etcd and credentials are added.
	Command []string
	// GroupVersions are what it serves.
	GroupVersions []schema.GroupVersion
}

const (
	frontProxyCAFile   = "front-proxy-ca.crt"
	frontProxyCertFile = "front-proxy.crt"
	frontProxyKeyFile  = "front-proxy.key"
	extensionCertFile  = "extension.crt"
	extensionKeyFile   = "extension.key"

	// extensionTimeout allows for a command that builds its program first.
	extensionTimeout = 20 * time.Minute
)

// prepareExtension writes the keys, and returns the flags with which kube-apiserver tells the extension who asks.
func (c *Cluster) prepareExtension() (flags []string, _ error) {
	frontProxy, err := newAuthority("settle-local-front-proxy-ca")
	if err != nil {
		return nil, err
	}
	proxyCert, proxyKey, err := frontProxy.issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "front-proxy"}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return nil, err
	}
	cert, key, err := c.ca.issue(&x509.Certificate{
		DNSNames: []string{"extension.kube-system.svc"}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	if err != nil {
		return nil, err
	}
	flags = []string{
		"--requestheader-client-ca-file=" + c.file(frontProxyCAFile),
		"--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--proxy-client-cert-file=" + c.file(frontProxyCertFile),
		"--proxy-client-key-file=" + c.file(frontProxyKeyFile),
	}
	return flags, writeFiles(c.Dir(), map[string][]byte{
		frontProxyCAFile: frontProxy.certPEM, frontProxyCertFile: proxyCert, frontProxyKeyFile: proxyKey,
		extensionCertFile: cert, extensionKeyFile: key,
	})
}

func (c *Cluster) startExtension(ctx context.Context, e *Extension) error {
	return onFreePort(ctx, func(port int) (err error) {
		args := slices.Concat(e.Command[1:], c.etcdFlags(), []string{
			"--bind-address=" + loopback,
			"--advertise-address=" + loopback,
			"--secure-port=" + strconv.Itoa(port),
			"--tls-cert-file=" + c.file(extensionCertFile),
			"--tls-private-key-file=" + c.file(extensionKeyFile),
			"--kubeconfig=" + c.kubeconfig,
			"--authentication-kubeconfig=" + c.kubeconfig,
			"--authorization-kubeconfig=" + c.kubeconfig,
		})
		if c.extension, err = child.Start(exec.Command(e.Command[0], args...), c.file("extension.log")); err != nil {
			return err
		}
		if err := c.register(ctx, e, port); err != nil {
			return err
		}
		return c.waitUntilAggregated(ctx, e)
	})
}

func (c *Cluster) register(ctx context.Context, e *Extension, port int) error {
	var text strings.Builder
	text.WriteString(`{apiVersion: v1, kind: Service, metadata: {namespace: kube-system, name: extension},
  spec: {type: ExternalName, externalName: ` + loopback + `}}`)
	for _, gv := range e.GroupVersions {
		fmt.Fprintf(&text, `
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: %[1]s.%[2]s}
spec:
  version: %[1]s
  group: %[2]s
  groupPriorityMinimum: 10000
  versionPriority: 10
  service: {namespace: kube-system, name: extension, port: %[3]d}
  caBundle: %[4]s`, gv.Version, gv.Group, port, base64.StdEncoding.EncodeToString(c.ca.certPEM))
	}
	docs, err := manifest.Parse("the extension's registration", []byte(text.String()))
	if err != nil {
		return err
	}
	return c.ApplyDocuments(ctx, docs...)
}

// waitUntilAggregated waits until discovery lists the extension's resources.
func (c *Cluster) waitUntilAggregated(ctx context.Context, e *Extension) error {
	disc, err := discovery.NewDiscoveryClientForConfig(c.admin)
	if err != nil {
		return err
	}
	aggregated := func(context.Context) (bool, error) {
		select {
		case <-c.extension.Exited():
			return false, errors.New("it exited")
		default:
		}
		_, served, _, _ := disc.GroupsAndMaybeResources() // a failure lists nothing
		return !slices.ContainsFunc(e.GroupVersions, func(gv schema.GroupVersion) bool {
			_, err := disc.ServerResourcesForGroupVersion(gv.String())
			return err != nil || served[gv] == nil || len(served[gv].APIResources) == 0
		}), nil
	}
	err = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, extensionTimeout, false, aggregated)
	if err != nil {
		return fmt.Errorf("starting the extension API server: %w; its log ends:\n%s", err, c.extension.LogTail())
	}
	return nil
}
