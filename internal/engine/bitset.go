package engine

import (
	"iter"
	"math/bits"
	"slices"
)

// bitset is a set of small integers. Sets that meet have the same length.
type bitset []uint64

func newBitset(size int) bitset { return make(bitset, (size+63)/64) }

func (b bitset) set(i int)      { b[i>>6] |= 1 << (i & 63) }
func (b bitset) has(i int) bool { return b[i>>6]&(1<<(i&63)) != 0 }
func (b bitset) clone() bitset  { return slices.Clone(b) }

func (b bitset) and(other bitset) {
	for i := range b {
		b[i] &= other[i]
	}
}

func (b bitset) or(other bitset) {
	for i := range b {
		b[i] |= other[i]
	}
}

func (b bitset) andNot(other bitset) {
	for i := range b {
		b[i] &^= other[i]
	}
}

func (b bitset) empty() bool {
	return !slices.ContainsFunc(b, func(word uint64) bool { return word != 0 })
}

// all yields the members in ascending order.
func (b bitset) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range b {
			for ; word != 0; word &= word - 1 {
				if !yield(i<<6 | bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// between yields the members from start up to but not including end.
func (b bitset) between(start, end int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := start >> 6; i<<6 < end; i++ {
			for word := b[i]; word != 0; word &= word - 1 {
				member := i<<6 | bits.TrailingZeros64(word)
				if member >= end || member >= start && !yield(member) {
					return
				}
			}
		}
	}
}

func (b bitset) anyBetween(start, end int) bool {
	for range b.between(start, end) {
		return true
	}
	return false
}

func (b bitset) setBetween(start, end int) {
	for i := start; i < end; {
		if i&63 == 0 && i+64 <= end {
			b[i>>6] = ^uint64(0)
			i += 64
		} else {
			b.set(i)
			i++
		}
	}
}
