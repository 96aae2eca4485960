#!/usr/bin/env bash
# Usage, as root: scripts/apt-install.sh PACKAGE...
# Installs packages without starting or enabling the servers among them: the
# tests start their own. A service that was there before is left as it is.
set -euo pipefail

new_services=()
for pair in redis-server:redis-server etcd-server:etcd; do
	if [[ " $* " == *" ${pair%:*} "* && ! -e /etc/init.d/${pair#*:} ]]; then
		new_services+=("${pair#*:}")
	fi
done

# Packages ask this program whether they may start their service.
policy=/usr/sbin/policy-rc.d
saved=$policy.before-docent

finish() {
	rm -f "$policy"
	[[ ! -e $saved && ! -L $saved ]] || mv "$saved" "$policy"
	for service in "${new_services[@]}"; do
		[[ ! -e /etc/init.d/$service ]] || update-rc.d "$service" disable
		# This covers a unit that has no init script, and a systemd installed later.
		rm -f "/etc/systemd/system/multi-user.target.wants/$service.service"
	done
}

[[ ! -e $policy && ! -L $policy ]] || mv "$policy" "$saved"
trap finish EXIT
printf '#!/bin/sh\nexit 101\n' >"$policy"
chmod +x "$policy"

export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
apt-get install -qq --no-install-recommends "$@"
