package main

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"weft/dataplane/control"
	"weft/test/kit"
)

func TestItWaitsForAPortThatItsPredecessorHolds(t *testing.T) {
	old, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := kit.New(t, fmt.Sprint("graph add in jpeg-input ", old.Addr().(*net.TCPAddr).Port), kit.Options{Features: []control.Feature{Feature()}})
	waiting := func() bool { return strings.Contains(r.Run("show jpeg-input"), "waiting") }
	if !waiting() {
		t.Error("it does not say that it waits")
	}
	_ = old.Close()
	for deadline := time.Now().Add(time.Minute); waiting() && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	conn, err := net.Dial("tcp", old.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	_ = conn.Close()
}
