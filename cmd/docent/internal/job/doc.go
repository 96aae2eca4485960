// Package job runs a command so that it cannot outlive a lease.
//
// Three process groups take part: docent's, a watchdog's and the job's. The watchdog is
// docent's own binary, started again. It is the job's parent, so there is no moment at
// which a job exists and the watchdog does not know it. Docent keeps sending it the
// lease's deadline, and has to do nothing for the job to end: a deadline that comes
// near, or a channel that closes, is enough.
//
// Each guards against the other's failure. Docent continues a watchdog that is stopped,
// and kills the job of one that dies. On Linux the kernel does that too, which covers
// both being killed at once.
package job
