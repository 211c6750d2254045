package converge

// ConflictPatience may be changed by a test that does not run in parallel.
var ConflictPatience = &conflictGrace
