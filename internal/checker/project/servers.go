package project

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// servers gathers what the operator could be told about where to listen.
type servers struct {
	Launch
	metricsURL                                 string
	metricsSet, webhookPortSet, webhookHostSet bool
	// open lists the flags that choose a port but no host.
	open []string
}

// choosePorts finds free ports for the servers that the checker must reach.
func (s *servers) choosePorts() error {
	for _, port := range []*int{&s.WebhookPort, &s.MetricsPort} {
		if *port != 0 {
			continue
		}
		listener, err := listenOnLowPort()
		if err != nil {
			return fmt.Errorf("finding a free port: %w", err)
		}
		defer listener.Close() // only at the end, so that the two differ
		*port = listener.Addr().(*net.TCPAddr).Port
	}
	return nil
}

// listenOnLowPort keeps below the ports that systems hand out, one of which could be taken while the operator restarts.
func listenOnLowPort() (listener net.Listener, err error) {
	const first, count = 20000, 10000
	for range 100 {
		listener, err = net.Listen("tcp", address(first+rand.IntN(count)))
		if err == nil {
			break
		}
	}
	return listener, err
}

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// confine sets a flag that would lead the operator to another cluster, or open a port to the network.
func (s *servers) confine(f *flag) {
	private, listens := f.onLoopback()
	switch {
	case f.is(kubeconfig):
		f.override("$(KUBECONFIG)")
	case f.is(leaderElection) && f.value == "true", f.is(metricsSecure):
		f.override("false")
	case f.is(metricsPlain):
		f.override("true")
	case strings.Contains(f.value, "://"): // where to send, not where to listen
	case f.is(metricsServer) && private == loopback && listens: // a host, whose port has a flag of its own
		f.override(loopback)
		s.metricsSet = true
	case f.is(metricsServer):
		f.override(address(s.MetricsPort))
		s.metricsSet, s.metricsURL = true, "http://"+f.value+"/metrics"
	case f.is(webhookCertDir) && (s.Webhooks || f.set):
		f.override("$(WEBHOOK_CERT_DIR)")
	case f.is(webhookPort) && (s.Webhooks || f.value != "" && f.value != "0"): // 0 may mean off
		f.override(strconv.Itoa(s.WebhookPort))
		s.webhookPortSet = true
	case f.is(webhookAddress) && listens && private != loopback:
		f.override(address(s.WebhookPort))
		s.webhookPortSet, s.webhookHostSet = true, true
	case f.is(webhookAddress):
		f.override(loopback)
		s.webhookHostSet = true
	case listens:
		f.override(private)
	case f.is(serverPort) && f.value != "" && f.value != "0":
		s.open = append(s.open, "--"+f.name)
	}
}

// replaceMount leads a flag from a file in the Pod to a copy, or drops it if the project does not have the file.
func (p *Project) replaceMount(f *flag, s *servers) error {
	content, ok := s.Deployment.mounted(f.value)
	if !ok {
		if f.set && s.Deployment.inVolume(f.value) {
			f.set = false
			p.note("The operator's flag --%s was left out, since it names a file that only its Pod has.", f.name)
		}
		return nil
	}
	data, err := s.confineConfig([]byte(content))
	if err != nil {
		return fmt.Errorf("the file that the operator's --%s names: %w", f.name, err)
	}
	f.override(filepath.Join(s.Dir, f.name+"-"+filepath.Base(f.value)))
	return os.WriteFile(f.value, data, 0o600)
}

// confineConfig does for a component config, which go/v3 could scaffold in place of flags, what confine does for
// those. Any other file is returned as it is. The type belongs to the operator, so unknown fields must survive.
func (s *servers) confineConfig(data []byte) ([]byte, error) {
	var config map[string]any
	_ = yaml.Unmarshal(data, &config) // it may be of any format
	_, elects, _ := unstructured.NestedFieldNoCopy(config, "leaderElection", "leaderElect")
	if !elects && config["kind"] != "ControllerManagerConfig" {
		return data, nil
	}
	for field, value := range map[string]any{
		"leaderElection.leaderElect":    false,
		"metrics.bindAddress":           address(s.MetricsPort),
		"health.healthProbeBindAddress": address(0),
		"webhook.host":                  loopback,
		"webhook.port":                  int64(s.WebhookPort),
	} {
		if err := unstructured.SetNestedField(config, value, strings.Split(field, ".")...); err != nil {
			return nil, err
		}
	}
	s.metricsURL = "http://" + address(s.MetricsPort) + "/metrics"
	s.metricsSet, s.webhookPortSet, s.webhookHostSet = true, true, true
	return yaml.Marshal(config)
}

func (p *Project) noteOpenServers(s *servers) {
	if !s.metricsSet && !s.Program.Bound {
		p.note("The operator's --help shows no flag for the address of its metrics, " +
			"so they may be open to the network.")
	}
	if s.Webhooks && !s.webhookHostSet && !s.Program.Bound {
		p.note("The operator has no flag for the host of its webhook server, so that may be open to the network. " +
			"Give it one, such as --webhook-host, or set ENABLE_WEBHOOKS=false if its code honours that.")
	}
	if len(s.open) > 0 {
		p.note("The operator's %s cannot choose a host, so the port may be open to the network.",
			strings.Join(s.open, " and "))
	}
}
