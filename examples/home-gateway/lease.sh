#!/bin/sh
# udhcpc runs this for each event. Any other DHCP client will do as well.
case $1 in
deconfig)
	ip -4 address flush dev "$interface"
	;;
bound | renew)
	ip -4 -o address show dev "$interface" | grep -qF " $ip/$mask " || ip -4 address flush dev "$interface"
	ip address replace "$ip/$mask" dev "$interface"
	[ -z "$router" ] || ip route replace default via "${router%% *}" dev "$interface"
	;;
esac
