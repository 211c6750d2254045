package diagnose

// Dangling returns the Secrets and ConfigMaps that a spec names and the cluster lacks, as "Secret default/login".
func (a *Analyzer) Dangling(spec any, namespace string) (names []string) {
	for _, m := range a.danglingIn("spec", spec, namespace) {
		names = append(names, m.kind+" "+m.name)
	}
	return names
}
