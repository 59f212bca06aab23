// Package mixed tests features where they meet, in configurations that are drawn at random.
package mixed
