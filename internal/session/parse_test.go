package session

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each connect string, and how it reads written cleanly.
var connectStrings = [][2]string{
	{"a", "a:2181"},
	{"a:1,b:2/app", "a:1,b:2/app"},
	{"a/app,b/app/", "a:2181,b:2181/app"},
	{"a/,b/", "a:2181,b:2181"},
	{"a,b,/app", "a:2181,b:2181/app"},
	{"a/kafka-1.x_y/données", "a:2181/kafka-1.x_y/données"},
	{" A:2181 , a, b c ,\n", "a:2181,b:2181,c:2181"},
	{"a:1;b:2;", "a:1,b:2"},
	{"a:1; b:2/app", "a:1,b:2/app"},
	{"\ufeffa:1\r\nb:2/app\r\n", "a:1,b:2/app"},
	{"a/app\rb/app", "a:2181,b:2181/app"},

	{"[::1]", "[::1]:2181"},
	{"[::1]:1,[::2]", "[::1]:1,[::2]:2181"},
	{"[::1:2]", "[::1:2]:2181"},
	{"::1,[fe80::1%Eth0]:2/", "[::1]:2181,[fe80::1%Eth0]:2"},

	{"ZK://a,zookeeper://b/X/y", "a:2181,b:2181/X/y"},
	{"zk://a:1 zk://b:2", "a:1,b:2"},
	{"tcp://10.0.0.1:1", "10.0.0.1:1"},
	{"zk:1", "zk:1"},
	{"zookeeper://a:1?backup=b:2,c:3", "a:1,b:2,c:3"}, // Dubbo
	{"a,b:1,c:2:/hbase", "a:2,b:1,c:2/hbase"},         // HBase

	{`"a:1,b:2/app"`, "a:1,b:2/app"},
	{`'zk://a:1/app'`, "a:1/app"},
	{"“a:1/app”", "a:1/app"},
	{`"a:1" "b:2"`, "a:1,b:2"},
	{`["a:1/app", "b:2/app"]`, "a:1,b:2/app"},
	{`'["a:1","[::1]:2"]'`, "a:1,[::1]:2"},
	{"[\n  'a:1',\n  'b:2',\n]", "a:1,b:2"},
	{"[a:1 b:2]", "a:1,b:2"},
	{"[[::1]:1, b]", "[::1]:1,b:2181"},
	{"---\n- a:1\n- \"b:2\"\n", "a:1,b:2"},

	{"zk://a:1 # production, see the wiki", "a:1"},
	{"# old:1/old\na:1, # first\nb:2/app\n# end", "a:1,b:2/app"},
	{`"a:1/app" # production`, "a:1/app"},
}

func TestConnectStringsReadAsTheirCleanForm(t *testing.T) {
	for _, c := range connectStrings {
		servers, chroot, err := ParseServers(c[0])
		if assert.NoError(t, err, c[0]) {
			assert.Equal(t, c[1], strings.Join(servers, ",")+chroot, c[0])
		}
	}
}

func TestDoubtfulConnectStringsAreRefusedWithTheCauseAndNoPassword(t *testing.T) {
	for cause, texts := range map[string][]string{
		"no server":             {"", "/app", `""`, "[]", "# a", "zk:///app"},
		"server 1 is not host":  {"2181", "-", `"a`, "a#hunter2", "a:1:me:hunter2", "${ZK}", "a|b"},
		"server 1 has no valid": {"a:", "a:65536", "me:hunter2", "zk://me:hunter2/app", "zk:/a", "me:hunter2%40a"},
		"server 2 has no valid": {"a:1,me:hunter2", "a:1 me:hunter2"},
		"in brackets":           {"::1:2181", "2001:db8::1:2181/app"},
		"unknown scheme":        {"http://a", "jdbc:hive2://a:1,b:2/;password=hunter2", "zk+null://a/ledgers", "me:hunter2://a"},
		"two chroots":           {"a/x,b/hunter2", "a/,b/app", "a/app,b/", "a/x\n/y"},
		"after the last server": {"a/x,b", "a/x,hunter2", "a/x\nb", "a/x,b,c/x"},
		"two slashes":           {"a/hunter2//y", "a//app"},
		"space or a semicolon":  {"a/app b/app", "a/app;b/app", "a/app;", "a/app\tb", "a/ app", "a/app me hunter2", "a/app\u00a0b", "a/app // old"},
		"remove the comment":    {"a,b # hunter2/app", "a, #b, c/app", "a\n# end/app\n", "a/app # hunter2", "zk://a/app\t#x", "a,\nb/app # x, y"},
		"only letters": {
			`a/app"`, "a/app]", "a/app#hunter2", "a/app:2181", "a/me:hunter2", "a/${ROOT}", "a/%ROOT%", "a/app\u200b", `a/app\n`,
			"localhost/127.0.0.1:2181", "a/app|b/app",
		},
		"no parameters": {
			"zookeeper://a?username=me&password=hunter2", "zookeeper://a/app?password=hunter2", "a?backup=b&password=hunter2",
			"a/default;serviceDiscoveryMode=zooKeeper;password=hunter2", "a,password=hunter2", "zookeeper.connect=a:1/app", "a/app?hunter2",
		},
		"no credentials": {
			"me:hunter2@a", "zk://me:hunter2@a/app", "a,me:hunter2@b", "redis://me:hunter2@a", "a/x,zk://me:hunter2@b/x",
			"me:12/hunter2@a", "me:12,hunter2,@a", "me:12 #hunter2@a", "me:p@hunter2@a",
		},
	} {
		for _, text := range texts {
			_, _, err := ParseServers(text)
			if assert.ErrorContains(t, err, cause, text) {
				assert.NotContains(t, err.Error(), "hunter2", text)
			}
		}
	}
}

// Whatever is put before, between and after two servers with one chroot, the string
// never reads as having another.
func TestPunctuationNeverChangesTheChroot(t *testing.T) {
	marks := []string{"", " ", "\t", "\n", "\r\n", ",", ", ", ";", "|", `"`, "'", `","`, "[", "]", `\`, "#", " #", "?", "&", ":", "\ufeff", "\u00a0", "\x00"}
	for _, before := range marks {
		for _, between := range marks[1:] {
			for _, after := range marks {
				for _, port := range []string{"", ":1"} {
					text := before + "a" + port + "/app" + between + "b" + port + "/app" + after
					_, chroot, err := ParseServers(text)
					if err == nil {
						require.Equal(t, "/app", chroot, "%q", text)
					}
				}
			}
		}
	}
}

func FuzzParseServers(f *testing.F) {
	for _, c := range connectStrings {
		f.Add(c[0])
	}
	f.Fuzz(func(t *testing.T, text string) {
		servers, chroot, err := ParseServers(text)
		if err != nil {
			return
		}
		again, sameChroot, err := ParseServers(strings.Join(servers, ",") + chroot + "/")
		require.NoError(t, err)
		require.Equal(t, servers, again)
		require.Equal(t, chroot, sameChroot)
	})
}

const config = `server.1=zk1:2888:3888:participant;0.0.0.0:2181
server.2=[2001:db8::2]:2888:3888:observer;[0:0:0:0:0:0:0:0]:2182
server.3=10.0.0.3:2888:3888|10.1.0.3:2888:3888:participant;zk3:2183;2283
server.4=zk4:2888:3888:participant
version=100000000`

func TestParseMembers(t *testing.T) {
	assert.Equal(t, []string{"zk1:2181", "[2001:db8::2]:2182", "zk3:2183", "10.0.0.3:2283"}, parseMembers(config))
	assert.Empty(t, parseMembers(strings.Replace(config, "100000000", "0", 1)))
}

// Whatever a server sends is refused or read from within its own bytes.
