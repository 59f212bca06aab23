package police

import (
	"math/rand/v2"
	"testing"
	"time"

	"weft/nodes/police/meter"
	"weft/vector"
)

func TestForgedAddressesNeitherFreeNorHoldBackSubscribers(t *testing.T) {
	s, err := newSubscribers(vector.NewHasher([32]byte{}, "test"), [2]int{32, 64}, 16)
	if err != nil {
		t.Fatal(err)
	}
	defer s.free()
	var tab meter.Tab
	tariff, random := meter.NewTariff(meter.Rate{Count: 100, Packets: true}, meter.Burst{Count: 10, Packets: true}, 0), rand.New(rand.NewPCG(1, 0))
	draw := func(who subscriber, now int64) bool {
		return tab.Draw(s.find(&who, s.hash(&who), &tab, now), &tariff, 60, now)
	}
	greedy, refused := 0, 0
	for ms := range int64(1001) {
		now := 1e18 + ms*int64(time.Millisecond)
		for range 20 {
			if draw(subscriber{high: 1}, now) {
				greedy++
			}
		}
		for range 200 { // three times what the table holds
			if !draw(subscriber{high: random.Uint64()}, now) {
				refused++
			}
		}
		tab.Settle(now)
	}
	if greedy != 10+100 || refused > 0 {
		t.Errorf("a greedy subscriber passed %d packets, want 110, and %d newcomers were refused", greedy, refused)
	}
}

func TestAnAddressInTwoVRFsIsTwoSubscribers(t *testing.T) {
	pool, err := vector.NewPrivatePool(1)
	if err != nil {
		t.Fatal(err)
	}
	var v vector.Vector
	v.Attach(pool)
	v.VRF[1] = 7
	if s := new(subscribers); s.of(&v, 0, vector.Source) == s.of(&v, 1, vector.Source) || s.of(&v, 0, vector.Source) != s.of(&v, 2, vector.Source) {
		t.Error("subscribers are not told apart by their VRF")
	}
}
