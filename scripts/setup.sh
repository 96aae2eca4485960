#!/usr/bin/env bash
# Usage: scripts/setup.sh NEED...
# Makes sure that each need is met: zookeeper, jdk, curator, kazoo, redis, etcd.
# On Debian and Ubuntu it installs what is missing, and starts and enables no
# service. Elsewhere it says what to install.
set -euo pipefail

has() { command -v "$1" >/dev/null; }

has_zookeeper() {
	[[ -n ${ZOOKEEPER_HOME:-} || -e /usr/share/java/zookeeper.jar ]] ||
		{ has brew && [[ -d $(brew --prefix)/opt/zookeeper ]]; }
}

packages=() advice=()
missing() { # what to tell people elsewhere, then Debian's packages
	advice+=("$1")
	packages+=("${@:2}")
}

for need; do
	case $need in
	zookeeper)
		if ! has_zookeeper; then
			# Naming the headless JRE would not help: the package insists on the full one.
			missing "ZooKeeper (brew install zookeeper, or unpack a release and set ZOOKEEPER_HOME)" zookeeper
		elif ! has java && [[ -z ${JAVA_HOME:-} ]]; then
			missing "a Java runtime" default-jre-headless
		fi
		;;
	jdk) has javac || missing "a JDK" default-jdk-headless ;;
	curator)
		[[ -e /usr/share/java/curator-recipes.jar && -e /usr/share/java/curator-x-discovery.jar ]] ||
			missing "Curator's recipes and x-discovery jars" libcurator-recipes-java libcurator-discovery-java
		;;
	kazoo)
		/usr/bin/python3 -c 'import kazoo' 2>/dev/null || python3 -c 'import kazoo' 2>/dev/null ||
			missing "kazoo (pip install kazoo)" python3-kazoo
		;;
	redis) has redis-server || missing "Redis (brew install redis)" redis-server ;;
	etcd) { has etcd && has etcdctl; } || missing "etcd and etcdctl (brew install etcd)" etcd-server etcd-client ;;
	*)
		echo "setup.sh: unknown need: $need" >&2
		exit 2
		;;
	esac
done
((${#packages[@]})) || exit 0

if ! has apt-get || ! has dpkg; then
	echo "Please install the following, or run make in a Debian container:" >&2
	printf '  - %s\n' "${advice[@]}" >&2
	exit 1
fi

echo "Installing with apt-get: ${packages[*]}"
sudo=()
((EUID == 0)) || sudo=(sudo)
"${sudo[@]}" bash "$(dirname "$0")/apt-install.sh" "${packages[@]}"
