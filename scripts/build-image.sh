#!/usr/bin/env bash
# Usage: scripts/build-image.sh TAG
# Builds a ZooKeeper image from the Debian packages installed on this machine,
# for testing zktest/zkcontainer where no registry can be reached.
set -euo pipefail

java=$(readlink -f "$(command -v java)")
jre=${java%/bin/java}
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT

# Links are followed, as many of them lead to other packages' directories.
add() { (cd / && cp --parents --dereference --target-directory "$root" "${@#/}"); }

find -L "$jre/bin/java" "$jre/conf" "$jre/lib" -type f ! -name src.zip ! -name ct.sym ! -name '*_nocoops.jsa' |
	while read -r file; do add "$file"; done
ldd /bin/sh "$java" "$jre"/lib/{server/libjvm,libzip,libjimage,libnio,libnet}.so |
	awk '$2 == "=>" && $3 ~ /^\// { print $3 } $1 ~ /^\// && NF == 2 { print $1 }' | sort -u |
	while read -r library; do add "$library"; done
add /bin/sh /usr/share/java/{zookeeper,zookeeper-jute,slf4j-api,slf4j-simple,metrics-core,snappy-java,commons-io,commons-cli}.jar \
	/usr/share/java/netty-{buffer,codec,common,handler,resolver,transport,transport-native-epoll,transport-native-unix-common}.jar
mkdir -m 1777 "$root/tmp"
chmod 755 "$root"

tar -C "$root" -c . | docker import --change "ENV PATH=$jre/bin:/bin" - "$1"
