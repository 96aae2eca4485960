package wire

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// ParseServers reads a connect string such as "a:2181, b, [::1]/app". It returns
// each server once as host:port, and the chroot, which is "" if there is none.
func ParseServers(text string) (servers []string, chroot string, err error) {
	fail := func(format string, args ...any) ([]string, string, error) {
		if strings.Contains(text, "@") { // It is not quoted, since it may hold a password.
			return nil, "", errors.New("connect string: it takes hosts, ports and a chroot, and no credentials")
		}
		return nil, "", fmt.Errorf("connect string %q: %w", text, fmt.Errorf(format, args...))
	}
	for item := range strings.SplitSeq(text, ",") {
		item = trimScheme(strings.TrimSpace(item))
		if scheme, _, ok := strings.Cut(item, "://"); ok {
			return fail("unknown scheme %q", scheme)
		}
		hosts, root, _ := strings.Cut(item, "/")
		if chroot != "" && root == "" && hosts != "" {
			return fail("the chroot %s belongs after the last server", chroot)
		}
		if root = strings.TrimRight(root, "/"); root != "" {
			if root, err = CleanPath("/" + root); err != nil {
				return fail("chroot: %w", err)
			}
			if chroot != "" && chroot != root {
				return fail("two chroots, %s and %s", chroot, root)
			}
			chroot = root
		}
		for host := range strings.FieldsSeq(hosts) {
			server, err := parseServer(host)
			if err != nil {
				return fail("%w", err)
			}
			if !slices.Contains(servers, server) {
				servers = append(servers, server)
			}
		}
	}
	if len(servers) == 0 {
		return fail("no server")
	}
	return servers, chroot, nil
}

func trimScheme(item string) string {
	if scheme, rest, ok := strings.Cut(item, "://"); ok && (strings.EqualFold(scheme, "zk") || strings.EqualFold(scheme, "zookeeper")) {
		return rest
	}
	return item
}

func parseServer(text string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = text, "2181"
		if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
			host = text[1 : len(text)-1]
		}
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return "", fmt.Errorf("%q has no valid port", text)
	}
	if !validHost(host) {
		return "", fmt.Errorf("%q is not host, host:port or [IPv6]:port", text)
	}
	if !strings.Contains(host, "%") { // Interface names are case-sensitive.
		host = strings.ToLower(host)
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), nil
}

func validHost(host string) bool {
	name := host
	if addr, err := netip.ParseAddr(host); err == nil {
		name = addr.Zone()
	} else if strings.Trim(host, "0123456789") == "" {
		return false
	}
	return !strings.ContainsFunc(name, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-._", r)
	})
}
