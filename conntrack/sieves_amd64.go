package conntrack

import "weft/vector"

//go:noescape
func sieveKeys(t *view, l *Lookup, v *columns, rows []vector.Row, zone Zone) int

//go:noescape
func sieveAdmitted(t *view, l *Lookup, v *columns, rows []vector.Row, a *Admission, byProto, next *[256]uint16) int

//go:noescape
func admitGroups(t *view, l *Lookup, v *columns, rows []vector.Row, a *Admission, byProto, next *[256]uint16) int

//go:noescape
func sieveUDP(t *view, l *Lookup, v *columns, rows []vector.Row, a *Admission, next *[256]uint16) int

//go:noescape
func sieveTCP(t *view, l *Lookup, v *columns, rows []vector.Row, a *Admission) int
