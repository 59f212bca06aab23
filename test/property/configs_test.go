package property

import "weft/test/kit"

// The servers' ports, which choose among the rules.
const (
	web, shell, telnet, discard, asymmetric, muted, proxied = 80, 22, 23, 9, 179, 514, 443
)

// The MTU is low enough for whole packets to be cut or refused.
const routing = kit.Routing + `set interface mtu 1400 wan
set conntrack limit 30000
ip route add 192.0.2.0/24 via drop
ip route add 2001:db8:dead::/48 via drop
`

const rules = `firewall add deny from wan proto udp sport 514 stateless name muted
firewall add reject dport 23 name telnet
firewall add deny dport 9 name discard
firewall add permit dport 179 stateless name there
firewall add permit sport 179 stateless name back
firewall add permit proto tcp dport 443 synproxy name proxied
firewall add permit from lan to wan name out
firewall add permit from wan dport 80 name web
firewall add permit from lan to local proto icmp name ping
`

const translation = `set interface nat44 in lan out wan
nat44 add interface address wan
nat44 add static mapping tcp local 10.0.0.5 80 external 198.18.0.1 80
nat44 add static mapping udp local 10.0.0.5 80 external 198.18.0.1 80
nat44 add static mapping tcp local 10.0.0.5 443 external 198.18.0.1 443
`

type config struct {
	name, text   string
	nat, proxies bool
	// drops are reasons that the traffic must bring about.
	drops []string
}

func configs() []config {
	tracked := []string{"invalid: belongs to no flow", "invalid: beyond the window", "invalid: malformed header", "duplicate fragment"}
	return []config{
		{name: "router", text: routing},
		{name: "firewall", text: routing + rules, proxies: true, drops: append(tracked, "denied")},
		{name: "nat", text: routing + translation, nat: true, drops: append(tracked, "addressed straight to the inside")},
		{name: "nat+firewall", text: routing + translation + rules, nat: true, proxies: true, drops: append(tracked, "denied")},
	}
}
