package main

func reset(_ *world, c *client) bool {
	if !c.session.connected() {
		return false
	}
	c.noteOutage(0)
	c.session.conn.close("the connection is reset")
	return true
}

func refuse(w *world, c *client) bool {
	length := w.faultLength()
	c.noteOutage(length)
	c.refused++
	w.disturb(length, func() {
		w.note("FAULT", "ends: connections are accepted from", c.name)
		c.refused--
	})
	reset(w, c)
	return true
}

// silence lets nothing pass in one direction or both. Nothing is lost unless a side hangs up meanwhile.
func silence(w *world, c *client) bool {
	toServer := pick(w.random, 1, 1, 0)
	toClient := 1
	if toServer == 1 {
		toClient = pick(w.random, 1, 0)
	}
	change := func(by int) {
		c.silentToServer += by * toServer
		c.silentToClient += by * toClient
		c.applySilence()
	}
	length := w.faultLength()
	c.noteOutage(length)
	w.disturb(length, func() {
		w.note("FAULT", "ends: the silence for", c.name)
		change(-1)
	})
	change(1)
	return true
}

func crash(_ *world, c *client) bool {
	c.crash()
	return true
}
