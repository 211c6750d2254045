package localcluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.uber.org/zap"
)

// Snapshot returns a copy of etcd's database, taken while it serves.
func (c *Cluster) Snapshot() ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped || c.etcd == nil {
		return nil, errStopped
	}
	snapshot := c.etcd.Server.Backend().Snapshot()
	var database bytes.Buffer
	_, err := snapshot.WriteTo(&database)
	return database.Bytes(), errors.Join(err, snapshot.Close())
}

// Restore stops the API server, puts etcd back to a snapshot, revision included,
// and starts the API server again. Built-in controllers keep their caches until
// [Cluster.StartControllers] replaces them.
func (c *Cluster) Restore(ctx context.Context, snapshot []byte) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped || c.etcd == nil {
		return errStopped
	}
	c.apiServer.Kill()
	dataDir := c.etcd.Config().Dir
	c.etcd.Close()
	c.etcd = nil
	if err := seedDataDir(dataDir, snapshot); err != nil {
		return fmt.Errorf("restoring etcd's data: %w", err)
	}
	if c.etcd, err = startEtcd(ctx, c.Dir()); err != nil {
		return fmt.Errorf("starting etcd: %w", err)
	}
	return c.startAPIServer(ctx)
}

// seedDataDir makes the data of a new member, which has a snapshot's keys and an empty log.
func seedDataDir(dir string, snapshot []byte) error {
	file := datadir.ToBackendFileName(dir)
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(filepath.Dir(file), 0o700),
		os.WriteFile(file, snapshot, 0o600)); err != nil {
		return err
	}
	database := backend.NewDefaultBackend(zap.NewNop(), file)
	// Otherwise the entries of the new log would count as applied.
	tx := database.BatchTx()
	tx.LockOutsideApply()
	tx.UnsafeDelete(schema.Meta, schema.MetaConsistentIndexKeyName)
	tx.UnsafeDelete(schema.Meta, schema.MetaTermKeyName)
	tx.Unlock()
	err := schema.NewMembershipBackend(zap.NewNop(), database).TrimMembershipFromBackend()
	return errors.Join(err, database.Close())
}
