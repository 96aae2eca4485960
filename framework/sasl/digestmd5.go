package sasl

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// digestURI is the name that every ZooKeeper server goes by in this mechanism.
const digestURI = "zookeeper/zk-sasl-md5"

// DigestMD5 returns the mechanism of RFC 2831, for servers whose JAAS file has a
// DigestLoginModule. Each side proves that it knows the password. Nothing is
// encrypted, so use TLS as well on a network that you do not trust.
func DigestMD5(user, password string) Mechanism {
	return digestMD5(func() (string, string) { return user, password })
}

// digestMD5 is a function so that printing it cannot show the password.
type digestMD5 func() (user, password string)

func (d digestMD5) Authenticate(_ string, send func([]byte) ([]byte, error)) error {
	challenge, err := send(nil)
	if err != nil {
		return err
	}
	offer := directives(challenge)
	realm, nonce, cnonce := offer["realm"], offer["nonce"], rand.Text()
	if nonce == "" {
		return errors.New("the server is not set up for DIGEST-MD5")
	}

	user, password := d()
	secret := md5.Sum([]byte(latin1(user) + ":" + latin1(realm) + ":" + latin1(password)))
	key := md5.Sum(fmt.Appendf(secret[:], ":%s:%s", nonce, cnonce))
	proof := func(method string) []byte {
		subject := md5.Sum([]byte(method + ":" + digestURI))
		return fmt.Appendf(nil, "%x", md5.Sum(fmt.Appendf(nil, "%x:%s:00000001:%s:auth:%x", key, nonce, cnonce, subject)))
	}
	verdict, err := send(fmt.Appendf(nil,
		`charset=utf-8,username="%s",realm="%s",nonce="%s",nc=00000001,cnonce="%s",digest-uri="%s",response=%s,qop=auth`,
		escape(user), escape(realm), escape(nonce), cnonce, digestURI, proof("AUTHENTICATE")))
	if err != nil {
		return err
	}
	// A server that lets failed clients stay answers with an empty token.
	if subtle.ConstantTimeCompare([]byte(directives(verdict)["rspauth"]), proof("")) != 1 {
		return errors.New("the server rejected the credentials, or does not know the password")
	}
	return nil
}

var (
	directive = regexp.MustCompile(`([\w-]+)=(?:"((?:[^"\\]|\\.)*)"|([^,\s]*))`)
	escape    = strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	unescape  = strings.NewReplacer(`\\`, `\`, `\`, ``).Replace
)

// directives reads a list such as `realm="a",algorithm=md5-sess`.
func directives(token []byte) map[string]string {
	values := map[string]string{}
	for _, match := range directive.FindAllStringSubmatch(string(token), -1) {
		values[strings.ToLower(match[1])] = unescape(match[2]) + match[3]
	}
	return values
}

// latin1 gives the bytes that the RFC hashes: ISO 8859-1 if the text fits, else UTF-8.
func latin1(text string) string {
	var narrow []byte
	for _, r := range text {
		if r > unicode.MaxLatin1 {
			return text
		}
		narrow = append(narrow, byte(r))
	}
	return string(narrow)
}
