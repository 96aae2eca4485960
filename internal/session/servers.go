package session

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/docent-go/docent/internal/proto"
)

const defaultPort = "2181"

// No error in this file quotes its input, since any part of a string that cannot be
// read may be a password.
var (
	errCredentials    = errors.New("it has an @, but takes no credentials; give the login separately")
	errParameters     = errors.New("it has a ?, & or =, but takes no parameters or setting names; give only hosts, ports and a chroot")
	errScheme         = errors.New("unknown scheme; ZooKeeper's servers take zk:// or none")
	errComment        = errors.New("a # follows the chroot, and other clients read that as part of its name; remove the comment")
	errSlashInComment = errors.New("it ends in a comment with a slash, which may or may not be the chroot; remove the comment")
	errTwoChroots     = errors.New("it has two chroots; give one, after the last server")
	errEarlyChroot    = errors.New("the chroot belongs after the last server")

	errPort    = errors.New("has no valid port")
	errHost    = errors.New("is not host, host:port or [IPv6]:port")
	errBareIP6 = errors.New("may or may not end in a port; put its IPv6 address in brackets")
)

var (
	knownScheme = regexp.MustCompile(`(?i)(^|[^\w+.:/-])(zk|zookeeper|tcp)://`)
	// commentedChroot matches a comment that no quote, bracket or comma parts from a chroot.
	commentedChroot = regexp.MustCompile(`(^|[\r\n])[^#\r\n]*/[^#\r\n"'”’\],]*[ \t]#`)
	// chrootInComment matches what comes of appending a chroot to a setting that ends in a comment.
	chrootInComment = regexp.MustCompile(`(^|\s)#[^\r\n]*/[^\r\n]*\s*$`)
)

// ParseServers reads a connect string such as "a:2181, b, [::1]/app", in any form that
// [SplitList] takes. It returns each server once as host:port, and the chroot, which is
// "" if there is none.
//
// Processes that read one string as different chroots would each hold "the same" lock.
// So what surrounds the hosts is tidied up, but a doubtful chroot is always refused.
func ParseServers(text string) (servers []string, chroot string, err error) {
	var c connectString
	err = c.read(text)
	if err == nil {
		servers, err = c.servers()
	}
	if err != nil {
		return nil, "", fmt.Errorf("connect string: %w", err)
	}
	return servers, strings.TrimSuffix(c.chroot, "/"), nil
}

// A connectString is what has been read of one so far.
type connectString struct {
	hosts  []string // as written, with or without a port
	port   string   // for the hosts that have none, if it is not the default
	chroot string   // "/" after a bare slash, and "" before any
}

func (c *connectString) read(text string) error {
	// This comes first because a password may hold any of the separators.
	if strings.Contains(text, "@") {
		return errCredentials
	}
	text = knownScheme.ReplaceAllString(text, "$1")
	if commentedChroot.MatchString(text) {
		return errComment
	}
	if chrootInComment.MatchString(text) {
		return errSlashInComment
	}
	for _, item := range SplitList(text) {
		err := c.readItem(item)
		if err != nil {
			return err
		}
	}
	return nil
}

// readItem reads some hosts, and the chroot that may follow them.
func (c *connectString) readItem(item string) error {
	if strings.Contains(item, "://") {
		return errScheme
	}
	hosts, path, rooted := strings.Cut(item, "/")
	hosts = strings.Replace(hosts, "?backup=", " ", 1) // Dubbo lists its further servers so.
	if strings.ContainsAny(hosts+path, "?&=") {
		return errParameters
	}
	if rooted {
		hosts = c.readClusterKey(hosts)
	}
	for host := range strings.FieldsSeq(strings.ReplaceAll(hosts, ";", " ")) {
		c.hosts = append(c.hosts, Unquote(host))
	}
	if rooted {
		return c.readChroot("/" + path)
	}
	if len(c.chroot) > len("/") {
		return errEarlyChroot
	}
	return nil
}

// readClusterKey notes the port of HBase's form "a,b:2181:/hbase", which is that of every
// host. It is given what precedes the slash, and returns that without the last colon.
func (c *connectString) readClusterKey(hosts string) string {
	key, found := strings.CutSuffix(hosts, ":")
	_, port, err := net.SplitHostPort(key)
	if !found || err != nil {
		return hosts
	}
	c.port = port
	return key
}

func (c *connectString) readChroot(path string) error {
	if strings.ContainsFunc(path, func(r rune) bool { return unicode.IsSpace(r) || r == ';' }) {
		return errors.New("the chroot has a space or a semicolon, which may or may not end it; part the servers with commas, and give the chroot once, at the end")
	}
	// Other characters are more often a stray quote, a port, a password or a variable
	// that was not expanded than a part of the name.
	if strings.ContainsFunc(path, func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) && !strings.ContainsRune("/-_.+~", r)
	}) {
		return errors.New("the chroot may have only letters, digits and / - _ . + ~; if another character is meant, make that name a namespace or a part of each path")
	}
	chroot, err := proto.CleanPath(path)
	if err != nil {
		return fmt.Errorf("chroot: %w", err)
	}
	if c.chroot != "" && c.chroot != chroot {
		return errTwoChroots
	}
	c.chroot = chroot
	return nil
}

func (c *connectString) servers() (servers []string, err error) {
	for i, host := range c.hosts {
		server, err := ParseAddress(host, cmp.Or(c.port, defaultPort))
		if err != nil {
			return nil, fmt.Errorf("server %d %w", i+1, err)
		}
		if !slices.Contains(servers, server) {
			servers = append(servers, server)
		}
	}
	if len(servers) == 0 {
		return nil, errors.New("no server")
	}
	return servers, nil
}

func parseServer(text string) (string, error) { return ParseAddress(text, defaultPort) }

// ParseAddress returns the clean host:port of a server, with usualPort if text has none.
// Its error reads as the rest of a sentence about the server.
func ParseAddress(text, usualPort string) (string, error) {
	if mayEndInPort(text) {
		return "", errBareIP6
	}
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host = text
		port = usualPort
		if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
			host = text[1 : len(text)-1]
		}
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return "", errPort
	}
	if !validHost(host) {
		return "", errHost
	}
	if !strings.Contains(host, "%") { // Interface names are case-sensitive.
		host = strings.ToLower(host)
	}
	return net.JoinHostPort(host, strconv.FormatUint(number, 10)), nil
}

// mayEndInPort reports whether text is like "::1:2181": an IPv6 address as it stands,
// and also another one with a port.
func mayEndInPort(text string) bool {
	i := strings.LastIndexByte(text, ':')
	return isIP(text) && i > 0 && isIP(text[:i]) && strings.Trim(text[i+1:], "0123456789") == ""
}

func validHost(host string) bool {
	name := host
	addr, err := netip.ParseAddr(host)
	if err == nil {
		name = addr.Zone()
	} else if strings.Trim(host, "0123456789") == "" || strings.Trim(host, "-._") == "" {
		return false
	}
	return !strings.ContainsFunc(name, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-._", r)
	})
}
