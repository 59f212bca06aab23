#!/bin/sh
# Linux's side of the gateway. It needs iproute2, dnsmasq and udhcpc, and runs until it is stopped.
set -eu
here=$(dirname "$(realpath "$0")")
state=${1:-/var/lib/misc}

# Without this Linux tells its IPv6 neighbors that it is no router. It is never given a packet to forward.
echo 1 >/proc/sys/net/ipv6/conf/lan0/forwarding
ip address replace 10.0.0.1/24 dev lan0
ip address replace 2001:db8:1::1/64 dev lan0

dnsmasq --keep-in-foreground --conf-file="$here/dnsmasq.conf" --dhcp-leasefile="$state/dnsmasq.leases" --pid-file= &
server=$!
udhcpc --foreground --interface wan0 --script "$here/lease.sh" --pidfile "$state/udhcpc.pid" &
client=$!
trap 'kill $server $client' INT TERM
wait
