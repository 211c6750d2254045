package pdnstest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Util runs pdnsutil on the server's database. The server is stopped meanwhile, so that it caches nothing.
func (s *Server) Util(t testing.TB, args ...string) {
	t.Helper()
	s.Stop()
	config := strings.ReplaceAll("\n"+strings.Join(s.backendFlags, "\n"), "\n--", "\n")
	must(t, os.WriteFile(filepath.Join(s.dir, "pdns.conf"), []byte(config), 0o600))
	out, err := exec.Command("pdnsutil", append([]string{"--config-dir=" + s.dir}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("pdnsutil %v: %v: %s", args, err, out)
	}
	s.Resume(t)
}

// Backup copies the database, and returns a function that puts it back. Each restarts the server.
func (s *Server) Backup(t testing.TB) (restore func()) {
	t.Helper()
	backup := t.TempDir()
	s.copyDatabase(t, s.dir, backup)
	return func() { s.copyDatabase(t, backup, s.dir) }
}

func (s *Server) copyDatabase(t testing.TB, from, to string) {
	t.Helper()
	s.Stop()
	stale, _ := filepath.Glob(filepath.Join(to, databaseFile+"*"))
	for _, file := range stale {
		must(t, os.Remove(file))
	}
	files, _ := filepath.Glob(filepath.Join(from, databaseFile+"*"))
	for _, file := range files {
		data, err := os.ReadFile(file)
		must(t, err)
		must(t, os.WriteFile(filepath.Join(to, filepath.Base(file)), data, 0o600))
	}
	s.Resume(t)
}
