package kit

import "fmt"

// Tenant is the commands for an interface that is like lan, addresses included, in a VRF of its own.
func Tenant(name string, table int) string {
	return fmt.Sprintf(`create interface af_xdp host-if %[1]s name %[1]s
ip table add %[2]d
set interface ip table %[1]s %[2]d
set interface mac address %[1]s 02:00:00:00:00:01
set interface ip address %[1]s 10.0.0.1/24
set interface ip address %[1]s 2001:db8:1::1/64
set interface state %[1]s up
`, name, table)
}
