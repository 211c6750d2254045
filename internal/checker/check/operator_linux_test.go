package check

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// A copy of /proc spares the test a port that is open to the network.
func TestOnlyTheOperatorsOpenPortsAreExposed(t *testing.T) {
	const sockets = `  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode
   0: 00000000:24E3 00000000:0000 0A 00000000:00000000 00:00000000 00000000     0        0 1 1 0 100 0 0 10 0
   1: 0100007F:1F90 00000000:0000 0A 00000000:00000000 00:00000000 00000000     0        0 2 1 0 100 0 0 10 0
   2: 010200C0:9C40 020200C0:01BB 01 00000000:00000000 00:00000000 00000000     0        0 3 1 0 100 0 0 10 0
   3: 00000000:0016 00000000:0000 0A 00000000:00000000 00:00000000 00000000     0        0 4 1 0 100 0 0 10 0
`
	proc := t.TempDir()
	err := errors.Join(
		os.MkdirAll(filepath.Join(proc, "7", "fd"), 0o700),
		os.Mkdir(filepath.Join(proc, "net"), 0o700),
		os.WriteFile(filepath.Join(proc, "net", "tcp"), []byte(sockets), 0o600),
	)
	for _, inode := range []string{"1", "2", "3"} {
		err = errors.Join(err, os.Symlink("socket:["+inode+"]", filepath.Join(proc, "7", "fd", inode)))
	}
	if err != nil {
		t.Fatal(err)
	}
	if got := exposedIn(proc, []int{7}); !slices.Equal(got, []string{"0.0.0.0:9443"}) {
		t.Errorf("got %v", got)
	}
}
