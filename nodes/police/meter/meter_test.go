package meter

import (
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestRatesAsPeopleTypeThem(t *testing.T) {
	for word, want := range map[string]string{
		"100mbit": "100mbit", "1.5Gbit": "1.5gbit", "10kpps": "10kpps", "20Mbps": "20mbit", "1000KBIT/s": "1mbit", ".5mb/s": "500kbit",
		"1234567bit": "1.234567mbit", "1tbit": "1tbit", "1pps": "1pps", "1.1kpps": "1.1kpps", "14.88Mpps": "14.88mpps",
	} {
		if r, err := ParseRate(word); err != nil || r.String() != want {
			t.Errorf("%s is %v (%v), want %s", word, r, err, want)
		}
	}
	for word, want := range map[string]string{
		"100": "its unit", "100m": "its unit", "mbit": "its unit", "-1mbit": "its unit", "1e3bit": "its unit", "1.2.3mbit": "its unit",
		"NaNbit": "its unit", "10MBps": "in bytes", "10MB/s": "in bytes", "0mbit": "from 1kbit", "2tbit": "to 1tbit", "1.5pps": "whole", "0pps": "from 1pps",
	} {
		if r, err := ParseRate(word); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s is %v (%v), want an error with %q", word, r, err, want)
		}
	}
}

func TestBursts(t *testing.T) {
	bits, packets := Rate{Count: 1e6}, Rate{1000, true}
	for _, c := range []struct {
		word string
		rate Rate
		want string // empty if it is refused
	}{
		{"64kb", bits, "64kb"}, {"1500", bits, "1.5kb"}, {"2M", bits, "2mb"}, {"10", packets, "10packets"}, {"1kpackets", packets, "1000packets"},
		{"10packets", bits, ""}, {"64kb", packets, ""}, {"0", bits, ""}, {"1gb", bits, ""}, {"1mbit", bits, ""}, {"1.5", packets, ""},
	} {
		if b, err := ParseBurst(c.word, c.rate); (err != nil) != (c.want == "") || err == nil && b.String() != c.want {
			t.Errorf("%s at %v is %v (%v), want %q", c.word, c.rate, b, err, c.want)
		}
	}
}

func TestEveryRatePrintsAsItselfAndCostsItsTime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		r := Rate{Count: uint64(math.Pow(10, 3+9*random.Float64()))}
		if r.Packets = random.IntN(2) == 0; r.Packets {
			r.Count /= 1000
		}
		if again, err := ParseRate(r.String()); again != r {
			t.Fatalf("%#v prints as %v, which is %#v (%v)", r, r, again, err)
		}
		length := uint32(60 * math.Pow(4369, random.Float64()))
		want, tariff := float64(SpanOf(time.Second))/float64(r.Count), NewTariff(r, r.In(LongestBurst, 1), 0)
		if !r.Packets {
			want *= 8 * float64(length)
		}
		if got := tariff.Cost(length); math.Abs(float64(got)/want-1) > 0.005 || math.Abs(tariff.Depth.Duration().Hours()-1) > 0.005 {
			t.Fatalf("%d bytes at %v cost %d, want %.0f; an hour's burst is %v", length, r, got, want, tariff.Depth.Duration())
		}
	}
}

// The twin is a textbook bucket of bytes. At 8 Gbit/s it gains one in each nanosecond.
func TestTabAgreesWithPlainBuckets(t *testing.T) {
	const depth = 20_000
	tariff, random := NewTariff(Rate{Count: 8e9}, Burst{Count: 8 * depth}, 0), rand.New(rand.NewPCG(3, 4))
	for _, now := range []int64{1, 1_700_000_000e9, 24<<56 - 1e6} { // the last goes through a wrap of the clock
		var tab Tab
		var buckets [8]Bucket
		var owed [8]int64
		for range 2000 {
			elapsed := random.Int64N(8000)
			now += elapsed
			for i := range owed {
				owed[i] = max(owed[i]-elapsed, 0)
			}
			for range random.IntN(100) {
				i, length := random.IntN(len(buckets)), 60+random.Uint32N(1440)
				want := owed[i] < depth
				if want {
					owed[i] += int64(length)
				}
				if got := tab.Draw(Account{Bucket: &buckets[i], Line: uint8(i % 5)}, &tariff, length, now); got != want {
					t.Fatalf("at %d, with %d bytes owed, the verdict is %v", now, owed[i], got)
				}
			}
			tab.Settle(now)
		}
	}
}

func TestWorkersThatDrawAtOnceKeepToTheRate(t *testing.T) {
	const workers, burst, milliseconds = 4, 50, 20_000
	tariff := NewTariff(Rate{1000, true}, Burst{burst, true}, 0)
	var bucket Bucket
	var clock, passed atomic.Int64
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			var tab Tab
			for at := clock.Add(1); at <= milliseconds; at = clock.Add(1) {
				for range 16 {
					if tab.Draw(Account{Bucket: &bucket}, &tariff, 60, at*1e6) {
						passed.Add(1)
					}
				}
				tab.Settle(at * 1e6)
			}
		})
	}
	if group.Wait(); passed.Load() < milliseconds*99/100 || passed.Load() > milliseconds+burst+workers*16 {
		t.Errorf("%d packets passed in %d ms at 1kpps", passed.Load(), milliseconds)
	}
}
