package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/internal/kube/localcluster/kubebin"
	"github.com/settle/settle/settletest"
)

func awaitGreeting(t *testing.T, c client.Client, name, want string) {
	t.Helper()
	var cm corev1.ConfigMap
	settletest.Eventually(t, func() error {
		err := c.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: name}, &cm)
		if err != nil || cm.Data["greeting"] != want {
			return fmt.Errorf("%s holds %v (%w), want the greeting %q", name, cm.Data, err, want)
		}
		return nil
	})
}

func awaitText(t *testing.T, file, want string) {
	t.Helper()
	settletest.Eventually(t, func() error {
		if text, _ := os.ReadFile(file); !strings.Contains(string(text), want) {
			return fmt.Errorf("want %q in:\n%s", want, text)
		}
		return nil
	})
}

func TestCommandsAgainstACluster(t *testing.T) {
	c := settletest.Start(t, settletest.Options{})
	c.ApplyYAML(t, `{apiVersion: v1, kind: List, items: [
		{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {text: "1.29"}},
		{apiVersion: v1, kind: ConfigMap, metadata: {name: ours, labels: {shard: one}}}]}`)

	t.Run("plan compares with it and changes nothing", func(t *testing.T) {
		args := []string{"plan", "-f", "-", "-o", "diff", "--kubeconfig", c.Kubeconfig}
		got := invokeWith(t.Context(), addNotePlanner, noteYAML, args...)
		if got.code != exitFindings || !strings.Contains(got.stdout, "-  text: \"1.29\"\n+  text: \"1.30\"\n") {
			t.Errorf("got %+v", got)
		}
		older := strings.Replace(noteYAML, "1.30", "1.29", 1)
		got = invokeWith(t.Context(), addNotePlanner, older, args...)
		if got != (invocation{stderr: "Nothing would change.\n"}) {
			t.Errorf("got %+v", got)
		}
	})

	t.Run("run says how to install missing CRDs", func(t *testing.T) {
		invokeWith(t.Context(), func(a *app) {
			addGreeter(a)
			a.controllers[0].crdFolders = []string{"stand-ins"}
		}, "", "run", "greeter", "--kubeconfig", c.Kubeconfig).expectFailure(t, "settle crds greeter | kubectl apply")
	})

	t.Run("run waits for a CRD that is not served yet", func(t *testing.T) {
		const crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
			metadata: {name: clusterguards.settle.dev},
			spec: {group: settle.dev, scope: Cluster, names: {kind: ClusterGuard, plural: clusterguards},
			versions: [{name: v1alpha1, served: %t, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
		var unserved apiextensionsv1.CustomResourceDefinition
		if err := errors.Join(yaml.Unmarshal(fmt.Appendf(nil, crd, false), &unserved),
			c.Client.Create(t.Context(), &unserved)); err != nil {
			t.Fatal(err)
		}
		// The second may not read CRDs, and so cannot tell one that is coming from one that is absent.
		var results []chan invocation
		for _, user := range []*settletest.Cluster{c, c.AsUser(t, "nobody")} {
			log, err := os.Create(filepath.Join(t.TempDir(), "log"))
			if err != nil {
				t.Fatal(err)
			}
			defer log.Close()
			done := make(chan invocation, 1)
			results = append(results, done)
			go func() {
				done <- invokeWith(t.Context(), func(a *app) {
					a.stderr = log
					a.addController(controller{name: "guards", setup: func(context.Context, manager.Manager, *runOptions) error {
						return errors.New("it got this far")
					}})
				}, "", "run", "guards", "--kubeconfig", user.Kubeconfig, "--metrics-bind-address=0",
					"--health-probe-bind-address=0")
			}()
			awaitText(t, log.Name(), "Waiting for CRDs to be served")
			defer awaitText(t, log.Name(), "it got this far")
		}
		if len(results[0])+len(results[1]) > 0 {
			t.Error("it has not waited")
		}
		c.ApplyYAML(t, fmt.Sprintf(crd, true))
	})

	t.Run("run refuses a duration that a Lease cannot hold", func(t *testing.T) {
		invokeWith(t.Context(), addGreeter, "", "run", "greeter", "--leader-election-lease-duration=2.5s").
			expectFailure(t, "whole seconds")
	})

	t.Run("run follows its flags", func(t *testing.T) {
		file, err := clientcmd.LoadFromFile(c.Kubeconfig)
		if err != nil {
			t.Fatal(err)
		}
		t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "config"))
		t.Setenv("KUBECONTEXT", file.CurrentContext)
		file.Contexts["elsewhere"], file.CurrentContext = &clientcmdapi.Context{Cluster: "none"}, "elsewhere"
		free, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(free.Close(), clientcmd.WriteToFile(*file, os.Getenv("KUBECONFIG"))); err != nil {
			t.Fatal(err)
		}
		log, err := os.Create(filepath.Join(t.TempDir(), "log"))
		if err != nil {
			t.Fatal(err)
		}
		defer log.Close()

		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		done := make(chan invocation, 1)
		go func() {
			done <- invokeWith(ctx, func(a *app) { addGreeter(a); a.stderr = log }, "", "run", "greeter",
				"--greeting=hi", "--selector=shard=one", "--poll-interval=90s", "--cache-dir=/c", "--downstream-kubeconfig=/d",
				"--zap-devel=false", "--leader-elect", "--leader-election-namespace=default", "--metrics-bind-address=0",
				"--health-probe-bind-address="+free.Addr().String())
		}()
		awaitGreeting(t, c.Client, "ours", "hi 1m30s /c /d")
		awaitGreeting(t, c.Client, "a", "")
		settletest.Eventually(t, func() error {
			resp, err := http.Get("http://" + free.Addr().String() + "/readyz")
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			if resp.StatusCode != http.StatusOK {
				return errors.New(resp.Status)
			}
			return nil
		})

		interrupt()
		if got := <-done; got != (invocation{}) {
			t.Errorf("got %+v, want exit code 0 and no output", got)
		}
		if text, _ := os.ReadFile(log.Name()); !strings.Contains(string(text), `"msg":"Starting workers"`) {
			t.Errorf("the log is not JSON:\n%s", text)
		}
		var lease coordinationv1.Lease
		key := client.ObjectKey{Namespace: "default", Name: leaseName([]controller{{name: "greeter"}}, "shard=one")}
		if err := c.Client.Get(t.Context(), key, &lease); err != nil || *lease.Spec.HolderIdentity != "" {
			t.Errorf("the Lease is %v (%v), want it released", lease.Spec, err)
		}
		if key.Name == leaseName([]controller{{name: "greeter"}}, "shard=two") {
			t.Error("two shards share a Lease")
		}
	})

	t.Run("run names a cluster that does not answer", func(t *testing.T) {
		c.StopAPIServer()
		invokeWith(t.Context(), addGreeter, "", "run", "greeter", "--kubeconfig", c.Kubeconfig).
			expectFailure(t, "reaching the cluster at "+c.Config.Host)
	})
}

func TestALocalRunLeavesNothingBehind(t *testing.T) {
	const asCommand = "SETTLE_TEST_AS_COMMAND"
	if os.Getenv(asCommand) != "" {
		registered, os.Args = []func(*app){addGreeter}, []string{"settle", "run", "greeter", "--local", "-f", "-"}
		os.Exit(Main())
	}
	bin, err := kubebin.Get(t.Context(), os.Stderr)
	if err != nil {
		t.Skip(err)
	}

	for _, tc := range []struct {
		name    string
		signal  syscall.Signal
		running bool
		code    int
	}{
		{"Ctrl-C", syscall.SIGINT, true, exitOK},
		{"Ctrl-C during the start", syscall.SIGINT, false, exitOK},
		{"kill -9", syscall.SIGKILL, false, -1},
	} {
		t.Run(tc.name, func(t *testing.T) {
			tmp := t.TempDir()
			log, err := os.Create(filepath.Join(t.TempDir(), "log"))
			if err != nil {
				t.Fatal(err)
			}
			defer log.Close()
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestALocalRunLeavesNothingBehind$")
			cmd.Env = append(os.Environ(), asCommand+"=1", "TMPDIR="+tmp)
			cmd.Stdin, cmd.Stderr = strings.NewReader("{apiVersion: v1, kind: ConfigMap, metadata: {name: web}}"), log
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			settletest.Eventually(t, func() error {
				if running := processesNaming(t, tmp); !strings.Contains(running, "kube-apiserver") {
					return fmt.Errorf("no kube-apiserver among: %s", running)
				}
				return nil
			})
			if tc.running {
				useLocalRun(t, log.Name(), bin.ControllerManager != "")
			}

			_ = syscall.Kill(-cmd.Process.Pid, tc.signal) // to the whole group, as a terminal does
			_ = cmd.Wait()
			if cmd.ProcessState.ExitCode() != tc.code {
				text, _ := os.ReadFile(log.Name())
				t.Errorf("%v, want exit code %d:\n%s", cmd.ProcessState, tc.code, text)
			}
			nothingLeft := func() error {
				if files, _ := os.ReadDir(tmp); len(files) > 0 || processesNaming(t, tmp) != "" {
					return fmt.Errorf("left behind: %v\n%s", files, processesNaming(t, tmp))
				}
				return nil
			}
			if tc.signal == syscall.SIGKILL {
				settletest.Eventually(t, nothingLeft)
			} else if err := nothingLeft(); err != nil {
				t.Error(err)
			}
		})
	}
}

// useLocalRun reaches the cluster the way that the log says, and sees it work.
func useLocalRun(t *testing.T, log string, collectsGarbage bool) {
	var c client.Client
	settletest.Eventually(t, func() error {
		text, _ := os.ReadFile(log)
		match := regexp.MustCompile(`export KUBECONFIG=(.+)\n`).FindSubmatch(text)
		if match == nil {
			return fmt.Errorf("no kubeconfig in:\n%s", text)
		}
		cfg, err := loadKubeconfig(string(match[1]), "")
		if err == nil {
			c, err = client.New(cfg, client.Options{})
		}
		return err
	})
	awaitGreeting(t, c, "web", "hello 0s  ")
	if !collectsGarbage {
		return
	}
	orphan := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "orphan",
		OwnerReferences: []metav1.OwnerReference{
			{APIVersion: "v1", Kind: "ConfigMap", Name: "gone", UID: "1"},
		}}}
	if err := c.Create(t.Context(), orphan); err != nil {
		t.Fatal(err)
	}
	settletest.Eventually(t, func() error {
		if err := c.Get(t.Context(), client.ObjectKeyFromObject(orphan), orphan); !apierrors.IsNotFound(err) {
			return fmt.Errorf("the orphan is not collected: %w", err)
		}
		return nil
	})
}

// processesNaming lists the processes whose command line has dir in it.
func processesNaming(t *testing.T, dir string) (found string) {
	all, err := exec.Command("ps", "-A", "-ww", "-o", "args").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(all)) {
		if strings.Contains(line, dir) {
			found += line
		}
	}
	return found
}
