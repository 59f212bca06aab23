// Package property tests that what becomes of a packet depends on neither the size of vectors nor
// the number of workers, while no limit is reached. Its traffic is seeded, and stays in memory.
package property
