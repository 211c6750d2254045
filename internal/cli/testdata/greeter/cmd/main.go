// Command greeter is an operator with a scaffold's flags. It keeps a ConfigMap for each Greeting, and exits rather
// than run in a way that the checker should have prevented.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

func main() {
	metricsAddress := flag.String("metrics-bind-address", ":8080", "where to serve metrics")
	probeAddress := flag.String("health-probe-bind-address", ":8081", "where to serve probes")
	elect := flag.Bool("leader-elect", false, "elect a leader")
	var hooks webhook.Options
	flag.IntVar(&hooks.Port, "webhook-port", 9443, "where to serve webhooks")
	flag.StringVar(&hooks.CertDir, "webhook-cert-path", "/certs", "the folder of the certificate")
	flag.Parse()

	for _, address := range []string{*metricsAddress, *probeAddress} {
		if !strings.HasPrefix(address, "127.0.0.1") {
			log.Fatalf("%q is not on loopback", address)
		}
	}
	if _, err := os.Stat(filepath.Join(os.Getenv("HOME"), ".kube")); err == nil {
		log.Fatal("the user's kubeconfig is within reach")
	}
	if _, err := os.Stat("PROJECT"); err != nil || os.Getenv("POD_NAMESPACE") != "default" {
		log.Fatal("this is not the project's folder, or POD_NAMESPACE is wrong")
	}
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Metrics: metrics.Options{BindAddress: *metricsAddress}, HealthProbeBindAddress: *probeAddress,
		WebhookServer: webhook.NewServer(hooks), LeaderElection: *elect,
		PprofBindAddress: "192.0.2.1:0", // no machine has it, and no flag changes it
	})
	if err != nil {
		log.Fatal(err)
	}
	if host := mgr.GetWebhookServer().(*webhook.DefaultServer).Options.Host; host != "127.0.0.1" {
		log.Fatalf("the webhook server's host %q is not loopback", host)
	}
	mgr.GetWebhookServer().Register("/validate", &admission.Webhook{Handler: admission.HandlerFunc(validate)})
	err = ctrl.NewControllerManagedBy(mgr).For(newGreeting()).Owns(&corev1.ConfigMap{}).Complete(greet(mgr))
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(mgr.Start(context.Background()))
}

func newGreeting() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Greeting"}}
}

func validate(_ context.Context, req admission.Request) admission.Response {
	return admission.ValidationResponse(req.Name != "rude", "be polite")
}

func greet(mgr ctrl.Manager) reconcile.Func {
	return func(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
		greeting := newGreeting()
		if err := mgr.GetClient().Get(ctx, req.NamespacedName, greeting); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
		child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: req.Namespace, Name: req.Name}}
		_, err := ctrl.CreateOrUpdate(ctx, mgr.GetClient(), child, func() error {
			text, _, _ := unstructured.NestedString(greeting.Object, "spec", "text")
			child.Data = map[string]string{"text": text}
			return ctrl.SetControllerReference(greeting, child, mgr.GetScheme())
		})
		return ctrl.Result{}, err
	}
}
