package session

import (
	"net/netip"
	"regexp"
	"strings"
)

// comment matches a remark at the end of a line. One with an @ is left in place, to be
// refused, because it may be the rest of a password and then the true server.
var comment = regexp.MustCompile(`(?m)(^|[ \t])#[^@\n]*$`)

// SplitList returns the items of a list of addresses as a configuration file holds it.
// Commas and line ends part the items. It drops a byte-order mark, comments, empty
// items, quotes around the list or an item, and the brackets and dashes of JSON and YAML.
func SplitList(text string) []string {
	text = strings.TrimPrefix(strings.TrimSpace(text), "\ufeff")
	text = strings.ReplaceAll(text, "\r", "\n")
	text = comment.ReplaceAllString(text, "")
	text = unbracket(Unquote(text))

	var items []string
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		item = Unquote(strings.TrimPrefix(strings.TrimSpace(item), "- "))
		if item != "" && item != "---" {
			items = append(items, item)
		}
	}
	return items
}

// Unquote trims white space, and a pair of quotes that encloses all of text.
func Unquote(text string) string {
	text = strings.TrimSpace(text)
	for _, pair := range [][2]string{{`"`, `"`}, {"'", "'"}, {"“", "”"}, {"‘", "’"}} {
		rest, opened := strings.CutPrefix(text, pair[0])
		inner, after, closed := strings.Cut(rest, pair[1])
		if opened && closed && after == "" {
			return strings.TrimSpace(inner)
		}
	}
	return text
}

// unbracket removes the brackets of a list, but not those of an IPv6 address.
func unbracket(text string) string {
	if !strings.HasPrefix(text, "[") || !strings.HasSuffix(text, "]") {
		return text
	}
	first, _, _ := strings.Cut(text[1:], "]")
	if isIP(first) {
		return text
	}
	return text[1 : len(text)-1]
}

func isIP(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}
