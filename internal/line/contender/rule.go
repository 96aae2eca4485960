package contender

// A Tally sums up the contenders ahead of some place in line.
type Tally struct {
	anyone    bool
	exclusive bool
	permits   int
	limit     int // the smallest that any of them names, or 0
	// sharedLimit is set by a permit whose limit is shared. Nobody else can know that limit, which
	// may fall at any time, so a permit with a fixed limit waits until all such are gone.
	sharedLimit bool
	// fixedWaits is set by a permit that does so. Docent's permits behind it keep their order.
	fixedWaits bool
}

// Add counts the next contender.
func (t *Tally) Add(c *Contender) {
	t.anyone = true
	t.exclusive = t.exclusive || !c.Kind.Shared()
	t.permits += c.Permits
	if c.Limit != 0 && (t.limit == 0 || c.Limit < t.limit) {
		t.limit = c.Limit
	}
	if c.Kind == Permit && c.Docent() {
		t.fixedWaits = t.fixedWaits || t.sharedLimit && c.Limit != 0
		t.sharedLimit = t.sharedLimit || c.Limit == 0
	}
}

// Admits is the admission rule: it reports whether c may hold behind those counted.
// limit is for a permit that names none.
//
// Whoever is admitted stays admitted when any of those ahead leave. That is why an old
// listing is as safe to judge by as a new one.
func (t *Tally) Admits(c *Contender, limit int) bool {
	switch {
	case c.Kind == Permit:
		return t.admitsPermits(c, limit)
	case c.Kind.Shared():
		return !t.exclusive
	}
	return !t.anyone
}

func (t *Tally) admitsPermits(c *Contender, limit int) bool {
	if t.sharedLimit && c.Limit != 0 || t.fixedWaits && c.Docent() {
		return false
	}
	if c.Limit != 0 {
		limit = c.Limit
	}
	total := t.permits + c.Permits
	return total <= limit && (t.limit == 0 || total <= t.limit)
}

// Exclusive reports whether nobody can hold beside c, which is what a token takes.
func (c *Contender) Exclusive() bool {
	if c.Kind == Permit {
		return c.Permits == c.Limit
	}
	return !c.Kind.Shared()
}
