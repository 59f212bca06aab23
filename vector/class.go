package vector

// Class returns the size of a buffer, as an index of [Pool.Usage].
func (p *Pool) Class(b Buffer) (class int) {
	for b >= p.classes[class].end {
		class++
	}
	return class
}
