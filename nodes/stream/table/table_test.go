package table_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"weft/test/kit"
	"weft/test/packets"
)

func write(tb testing.TB, path, text string) {
	tb.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		tb.Fatal(err)
	}
}

// declare writes a file, and returns the command that makes a table of it.
func declare(tb testing.TB, text string) (line, path string) {
	tb.Helper()
	path = filepath.Join(tb.TempDir(), "customers.csv")
	write(tb, path, text)
	return "stream table add c " + path + " key prefix columns \"Customer Name\"\n", path
}

func listing(r *kit.Router) string {
	return fmt.Sprint(kit.Rows[struct {
		Prefix string
		Cells  []string
	}](r, "show stream-table c"))
}

func TestJoinAgreesWithAScan(t *testing.T) {
	for seed := range uint64(8) {
		dice := rand.New(rand.NewPCG(seed, 0))
		random := func() netip.Addr {
			if dice.IntN(2) == 0 {
				return netip.AddrFrom4([4]byte{100, 64, byte(dice.IntN(4)), byte(dice.Uint32())})
			}
			return netip.AddrFrom16([16]byte{0x20, 1, 0xd, 0xb8, 1, 14: byte(dice.IntN(4)), 15: byte(dice.Uint32())})
		}
		line, path := declare(t, "prefix,customer name\n::/0,\n")
		const clauses = " join c on src join c on dst as to where customer_name != c0 by customer_name to.customer_name window tumbling 1m sum bytes\n"
		r := kit.New(t, kit.Routing+line+"stream add direct from packets"+clauses+"stream add all from packets\nstream add relayed from all"+clauses,
			kit.Options{Workers: 1 + int(seed%2)})
		want := map[[2]string]int{}
		for range 4 { // versions of the file, within one window
			twin, text := map[netip.Prefix]string{}, "prefix,customer name\n"
			for range 30 {
				addr := random()
				twin[netip.PrefixFrom(addr, addr.BitLen()-dice.IntN(9)).Masked()] = fmt.Sprint("c", dice.IntN(12))
			}
			for p, name := range twin {
				text += fmt.Sprint(p, ",", name, "\n")
			}
			write(t, path, text)
			r.Run("stream table reload c")
			owner := func(addr netip.Addr) (name string) {
				for bits := range addr.BitLen() + 1 {
					if found, ok := twin[netip.PrefixFrom(addr, bits).Masked()]; ok {
						name = found
					}
				}
				return name
			}
			for range 4 {
				var frames [][]byte
				for range 300 {
					if src, dst, size := random(), random(), 60+dice.IntN(900); src.Is4() == dst.Is4() {
						frame := packets.Between(netip.AddrPortFrom(src, 1).String(), netip.AddrPortFrom(dst, 2).String()).UDP(make([]byte, size))
						if frames = append(frames, frame); owner(src) != "c0" {
							want[[2]string{owner(src), owner(dst)}] += len(frame) - 14
						}
					}
				}
				r.ReceiveOn(dice.IntN(r.Engine.Workers()))
				r.Send("lan", frames...)
			}
			r.Wait(2 * time.Second)
		}
		r.Wait(time.Minute)
		for _, name := range []string{"direct", "relayed"} {
			got := map[[2]string]int{}
			for _, row := range kit.Rows[struct {
				From  string `json:"customer_name"`
				To    string `json:"to.customer_name"`
				Bytes int    `json:"sum_bytes"`
			}](r, "show stream "+name) {
				got[[2]string{row.From, row.To}] += row.Bytes
			}
			if len(want) < 50 || !maps.Equal(got, want) {
				t.Errorf("seed %d, %s:\ngot  %v\nwant %v", seed, name, got, want)
			}
		}
	}
}

const plain, plainListing = "Prefix,Customer Name\n10.0.0.0/24,\"Café, north\"\n2001:db8::/32,B\n", "[{10.0.0.0/24 [Café, north]} {2001:db8::/32 [B]}]"

func TestFilesAsSpreadsheetsSaveThem(t *testing.T) {
	tabs := "PREFIX\tNote\tcustomer_name\r\n10.0.0.0/24\t\tCafé, north\r\n2001:DB8::/32\t\tB\r\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(tabs)
	for _, text := range []string{
		plain, "\ufeff" + plain, tabs, wide, strings.ReplaceAll(plain, "\n", "\r"), strings.TrimSpace(plain),
		"sep=;\nThe \"customers\" by prefix;;\n;;\n;\"Customer\nname\";Prefix\n;Café, north;10.0.0.0/24\n;;\n\n;B;2001:db8::/32\n;Total: 2;\n",
		"prefix , customer name\n 10.0.0.0/24 , \"Café, north\"\nprefix , customer name\n\"2001:db8::/32, 2001:db8::/32\",B,,\n",
	} {
		line, _ := declare(t, text)
		if got := listing(kit.New(t, line, kit.Options{})); got != plainListing {
			t.Errorf("%q is read as %s", text, got)
		}
	}
}

func TestABadFileKeepsTheLastGoodTable(t *testing.T) {
	line, path := declare(t, plain)
	r := kit.New(t, line, kit.Options{})
	for text, want := range map[string]string{
		"":                              "no header",
		"prefix,client\n10.0.0.0/8,A\n": "column customer_name",
		"prefix,customer name\n":        "lists no prefix",
		"prefix,prefix,customer name\n": "twice",
		"PK\x03\x04":                    "workbook",
		plain + "10.1.0.0/2":            "csv:4: the row has 1 cells",
		plain + "10.1.0.0/16,Acme, Inc": "csv:4: the row has 3 cells",
		plain + "10.1.0.0/16,\"Ac":      "csv:4: extraneous or missing",
		plain + "10.1.0.1/16,A\n":       "write 10.1.0.0/16",
		plain + "10.0.0.0/24,A\n":       "line 2 gives 10.0.0.0/24 to another",
		plain + "10.1.0.0/16,Caf\xe9\n": "CSV UTF-8",
		"Title\n" + plain + "ten,A\n":   "csv:5: ",
	} {
		write(t, path, text)
		if _, err := r.Try("stream table reload c"); err == nil || !strings.Contains(err.Error(), want) || listing(r) != plainListing {
			t.Errorf("%q: %v, want %q; the table is %s", text, err, want, listing(r))
		}
	}
	r.Run("firewall set add other 80") // other changes do not read it
}

func TestATableFollowsItsFileButNotHalfway(t *testing.T) {
	t.Parallel()
	line, path := declare(t, plain)
	r := kit.New(t, line, kit.Options{})
	await := func(command, want string) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); !strings.Contains(r.Run(command), want); time.Sleep(20 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s lacks %q", r.Run(command), want)
			}
		}
	}
	writer, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprint(writer, "prefix,customer name\n10.0.0.0/24,First\n")
	await("show stream-tables", "still being written")
	fmt.Fprint(writer, "10.0.1.0/24,Sec")
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	if await("show stream-tables", "cut short"); listing(r) != plainListing {
		t.Errorf("the table is %s", listing(r))
	}
	write(t, path+".new", plain+"10.0.0.128/25,Third\n")
	if err := os.Rename(path+".new", path); err != nil {
		t.Fatal(err)
	}
	await("show stream-table c 10.0.0.200", "Third")
}

func TestAStartWithABadFileTakesTheLastGoodOne(t *testing.T) {
	line, path := declare(t, plain)
	options := kit.Options{StateDir: t.TempDir()}
	if err := kit.New(t, line, options).Close(); err != nil {
		t.Fatal(err)
	}
	write(t, path, "broken")
	r := kit.New(t, line, options)
	if listing(r) != plainListing || !strings.Contains(r.Run("show stream-tables"), "no header") {
		t.Errorf("the table is %s", listing(r))
	}
	r.Run("stream table del c")
	if _, err := r.Try(line); err == nil {
		t.Error("a deleted table's copy is still used")
	}
}

func TestTablesInTransactions(t *testing.T) {
	line, _ := declare(t, plain)
	const usage = "stream add u from packets join c on src by customer_name window tumbling 1m count\n"
	r := kit.New(t, kit.Routing+line+usage, kit.Options{})
	if config := r.Run("show config"); kit.New(t, config, kit.Options{}).Run("show config") != config {
		t.Errorf("this does not load again:\n%s", config)
	}
	frame := packets.Between("10.0.0.5:1", "192.0.2.1:2").UDP(nil)
	r.Send("lan", frame)
	moved, _ := declare(t, "prefix,customer name\n10.0.0.0/8,Moved\n")
	r.Run("stream del u\nstream table del c\n" + moved + usage)
	r.Send("lan", frame)
	r.Run("config rollback")
	r.Send("lan", frame)
	r.Run("explain from lan udp 10.0.0.5:1 192.0.2.1:2")
	if got := fmt.Sprint(kit.Rows[struct {
		Name  string `json:"customer_name"`
		Count int
	}](r, "show stream u open")); got != "[{Moved 1} {Café, north 2}]" {
		t.Errorf("the window has %s", got)
	}
	for line, want := range map[string]string{
		line:                 "already a table",
		"stream table del c": "stream u joins",
		"stream table add d /none.csv key a columns b":          "none.csv",
		"stream table add d /none.csv key a columns b,B":        "named twice",
		"stream add x from packets join none on src":            "no table none",
		"stream add x from packets join c":                      "join c on src",
		"stream add x from packets join c on dport":             "of the type number",
		"stream add x from packets join c on src join c on dst": "as other",
	} {
		if _, err := r.Try(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", line, err, want)
		}
	}
}
