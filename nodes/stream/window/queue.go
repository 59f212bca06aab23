package window

// Queue gives items back least first.
type Queue[T any] struct {
	// Items is a binary heap, whose first is the least.
	Items []T
	Less  func(a, b T) bool
}

// Push adds an item.
func (q *Queue[T]) Push(item T) {
	q.Items = append(q.Items, item)
	for at := len(q.Items) - 1; at > 0 && q.Less(item, q.Items[(at-1)/2]); at = (at - 1) / 2 {
		q.Items[at], q.Items[(at-1)/2] = q.Items[(at-1)/2], item
	}
}

// Pop takes the least item. There must be one.
func (q *Queue[T]) Pop() (least T) {
	last := len(q.Items) - 1
	least, q.Items[0] = q.Items[0], q.Items[last]
	clear(q.Items[last:])
	q.Items = q.Items[:last]
	for at, child := 0, 1; child < last; at, child = child, 2*child+1 {
		if child+1 < last && q.Less(q.Items[child+1], q.Items[child]) {
			child++
		}
		if !q.Less(q.Items[child], q.Items[at]) {
			break
		}
		q.Items[at], q.Items[child] = q.Items[child], q.Items[at]
	}
	return least
}
