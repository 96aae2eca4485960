package store

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/docent-go/docent/internal/session"
)

// No error in this file quotes its input, which may hold a password anywhere.
const escapeAdvice = "in a password, write all but letters and digits as %XX"

var semicolonBeforeURL = regexp.MustCompile(`;(\w+://)`)

// splitURLs returns the addresses in a list, which spaces and semicolons may part too.
func splitURLs(list string) (urls []string) {
	for _, item := range session.SplitList(list) {
		for field := range strings.FieldsSeq(semicolonBeforeURL.ReplaceAllString(item, " $1")) {
			field = session.Unquote(field)
			// A semicolon before the @ is part of a password.
			end := strings.LastIndex(field, "@") + 1
			urls = append(urls, strings.Fields(field[:end]+strings.ReplaceAll(field[end:], ";", " "))...)
		}
	}
	return urls
}

// schemeOf returns the scheme of the first address in a list, or "" if it has none.
func schemeOf(list string) string {
	urls := splitURLs(list)
	if len(urls) == 0 {
		return ""
	}
	scheme, _, found := strings.Cut(urls[0], "://")
	if !found {
		return ""
	}
	return strings.ToLower(scheme)
}

// parseEndpoints reads a list of URLs, of which only the first needs its scheme.
func parseEndpoints(list, scheme, port string) (endpoints []*url.URL, err error) {
	for i, text := range splitURLs(list) {
		bare := !strings.Contains(text, "://")
		if bare {
			text = scheme + "://" + text
		}
		u, err := parseEndpoint(text, scheme, port)
		// A comma or space in a password looks like the end of a server, and what precedes
		// it would be dialled. Only a new scheme, or the same login again, rules that out.
		if err == nil && bare && u.User != nil && u.User.String() != endpoints[0].User.String() {
			err = errors.New("has an @ but no scheme, so it may be the rest of a password")
		}
		if err != nil && strings.Contains(list, "@") {
			err = fmt.Errorf("%w; %s", err, escapeAdvice)
		}
		if err != nil {
			return nil, fmt.Errorf("server %d %w", i+1, err)
		}
		endpoints = append(endpoints, u)
	}
	return endpoints, nil
}

// parseEndpoint's error reads as the rest of a sentence about the server.
func parseEndpoint(text, scheme, port string) (*url.URL, error) {
	address := text[strings.LastIndex(text, "@")+1:]
	if strings.Contains(text, "?") || strings.Contains(address, "=") {
		return nil, errors.New("takes no parameters")
	}
	u, err := url.Parse(text)
	// What follows an unescaped / or # of a password must not be taken for an address.
	if err != nil || u.Hostname() == "" || u.Fragment != "" || strings.Contains(u.Path, "@") {
		return nil, fmt.Errorf("is not of the form %s://host:port", scheme)
	}
	family := strings.NewReplacer("rediss", "redis")
	if family.Replace(u.Scheme) != family.Replace(scheme) {
		return nil, fmt.Errorf("is not a %s:// server, as the first is", scheme)
	}
	u.Host, err = session.ParseAddress(strings.TrimSuffix(u.Host, ":"), port)
	if err != nil {
		return nil, err
	}
	u.Path = strings.TrimRight(u.Path, "/")
	return u, nil
}
