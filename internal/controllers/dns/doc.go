// Package dns holds what the two DNS controllers share: the meaning of conditions,
// and the pace of work on large zones.
//
//	tenant cluster --replicator--> shared cluster --agent--> PowerDNS
//
// Package replicator copies zones and record sets and mirrors their status back, and package
// agent serves them. Package protocol holds the marks and names by which the two know a copy.
// Packages claim and records decide who gets a domain and what a zone holds, and do no I/O.
// Package quota limits what one tenant may declare.
// Package sweep deletes what no finalizer did, and pdns and lookup talk to the outside.
package dns
