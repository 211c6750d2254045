package faulty

// clientOperators have faults that only some clients, or some failures, bring out.
var clientOperators = []Operator{}
