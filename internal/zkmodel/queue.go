package zkmodel

// A queue is first in, first out. It reuses its memory.
type queue[T any] struct {
	items []T
	head  int
}

func (q *queue[T]) len() int { return len(q.items) - q.head }

// all returns the items, oldest first. The slice is valid until the queue changes.
func (q *queue[T]) all() []T { return q.items[q.head:] }

func (q *queue[T]) first() T { return q.items[q.head] }

func (q *queue[T]) last() T { return q.items[len(q.items)-1] }

func (q *queue[T]) push(item T) {
	if len(q.items) == cap(q.items) && q.head > len(q.items)/2 {
		kept := copy(q.items, q.all())
		clear(q.items[kept:])
		q.items = q.items[:kept]
		q.head = 0
	}
	q.items = append(q.items, item)
}

func (q *queue[T]) pop() T {
	var zero T
	item := q.items[q.head]
	q.items[q.head] = zero
	q.head++
	if q.head == len(q.items) {
		q.items = q.items[:0]
		q.head = 0
	}
	return item
}

func (q *queue[T]) clear() {
	clear(q.items)
	q.items = q.items[:0]
	q.head = 0
}
