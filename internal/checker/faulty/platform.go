package faulty

// platformOperators have faults that show only when a platform does things to their children.
var platformOperators = []Operator{}
