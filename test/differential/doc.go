// Package differential tests weft's flow tracking against Linux's, by sending both the same packets.
// docs/tracking.md says how, and lists where they differ on purpose.
package differential
