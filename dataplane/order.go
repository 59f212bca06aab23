package dataplane

import "slices"

// slot is a place in the running order: a node, or the end of the loop that a node heads.
type slot struct {
	*vertex
	endsLoop bool
}

// order sorts nodes so that each runs after all that feed it, and a join runs once. Edges that close
// a cycle cannot be honoured so; their rows gather at the end of the loop, and go round together.
func order(vertices []*vertex) []slot {
	sorted := reversePostorder(vertices)
	position := make(map[*vertex]int, len(sorted))
	for i, v := range sorted {
		position[v] = i
	}
	loopEnd := map[*vertex]int{}
	for i, v := range sorted {
		for _, a := range v.edges {
			if a.action == wait {
				loopEnd[v] = i
			} else if a.action == pass && position[a.to] <= i {
				loopEnd[a.to] = i
			}
		}
	}
	heads := make([][]*vertex, len(sorted))
	for _, v := range slices.Backward(sorted) { // inner loops finish first
		if end, ok := loopEnd[v]; ok {
			heads[end] = append(heads[end], v)
		}
	}
	var slots []slot
	for i, v := range sorted {
		slots = append(slots, slot{v, false})
		for _, head := range heads[i] {
			slots = append(slots, slot{head, true})
		}
	}
	return slots
}

// reversePostorder walks from the inputs first, so that each cycle is cut where it turns back.
func reversePostorder(vertices []*vertex) []*vertex {
	var post []*vertex
	seen := map[*vertex]bool{}
	var visit func(*vertex)
	visit = func(v *vertex) {
		if seen[v] {
			return
		}
		seen[v] = true
		for _, a := range slices.Backward(v.edges) {
			if a.action == pass {
				visit(a.to)
			}
		}
		post = append(post, v)
	}
	for _, v := range vertices {
		if v.Kind == Input {
			visit(v)
		}
	}
	for _, v := range vertices {
		visit(v)
	}
	slices.Reverse(post)
	stage := [...]int{Input: 0, Processing: 1, Output: 2}
	slices.SortStableFunc(post, func(a, b *vertex) int { return stage[a.Kind] - stage[b.Kind] })
	return post
}
