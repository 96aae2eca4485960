// Package faults runs Docent's recipes on a real three-server ensemble while a seeded
// schedule breaks it, and judges the history afterwards. It consists of tests;
// docs/fault-suite.md describes them.
package faults
