package machine

// A list keeps items in order of arrival. Each item brings its own link, so adding and
// removing take constant time and allocate nothing.
type list[T any] struct {
	head, tail *link[T]
	len        int
}

// A link is an item's place in at most one list.
type link[T any] struct {
	item       T
	list       *list[T]
	prev, next *link[T]
}

func (l *list[T]) empty() bool { return l.len == 0 }

func (l *list[T]) first() T { return l.head.item }

// add appends item, unless its link is in this list already. The link leaves any other list.
func (l *list[T]) add(k *link[T], item T) {
	if k.list == l {
		return
	}
	k.remove()
	*k = link[T]{item: item, list: l, prev: l.tail}
	if l.tail == nil {
		l.head = k
	} else {
		l.tail.next = k
	}
	l.tail = k
	l.len++
}

// all yields the items in order. The caller may remove the one that it has been given.
func (l *list[T]) all(yield func(T) bool) {
	for k := l.head; k != nil; {
		next := k.next
		if !yield(k.item) {
			return
		}
		k = next
	}
}

func (k *link[T]) inList() bool { return k.list != nil }

// remove takes the link out of its list, if it is in one.
func (k *link[T]) remove() {
	l := k.list
	if l == nil {
		return
	}
	if k.prev == nil {
		l.head = k.next
	} else {
		k.prev.next = k.next
	}
	if k.next == nil {
		l.tail = k.prev
	} else {
		k.next.prev = k.prev
	}
	l.len--
	*k = link[T]{}
}
