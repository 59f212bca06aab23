package capture

// Start returns the time of the first packet of an open replay, or 0 if it has none.
func (r *Replay) Start() int64 {
	if first := r.earliest(); first != nil {
		return first.next.Time
	}
	return 0
}
