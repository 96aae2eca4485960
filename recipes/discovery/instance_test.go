package discovery_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/recipes/discovery"
)

func TestJSONIsCurators(t *testing.T) {
	for text, in := range map[string]discovery.Instance{
		`{"name":"n","id":"i","address":"h","port":null,"sslPort":null,"payload":null,"registrationTimeUTC":0,
		  "serviceType":"DYNAMIC","uriSpec":null}`: {Name: "n", ID: "i", Address: "h", Type: discovery.Dynamic},
		`{"name":"n","id":"i","address":"h","port":80,"sslPort":443,"payload":{"a":1},"registrationTimeUTC":1700000000123,
		  "serviceType":"STATIC","enabled":false,
		  "uriSpec":{"parts":[{"value":"scheme","variable":true},{"value":"://x","variable":false}]}}`: {
			Name: "n", ID: "i", Address: "h", Port: 80, SSLPort: 443, Payload: []byte(`{"a":1}`),
			Registered: time.UnixMilli(1700000000123), Type: discovery.Static, URISpec: "{scheme}://x", Disabled: true,
		},
	} {
		data, err := json.Marshal(in)
		require.NoError(t, err)
		assert.JSONEq(t, text, string(data))
		var read discovery.Instance
		require.NoError(t, json.Unmarshal([]byte(text), &read))
		assert.Equal(t, in, read)
	}

	var sparse discovery.Instance
	require.NoError(t, json.Unmarshal([]byte(`{"id":"i","new":1,"uriSpec":{"parts":[{"value":"/{x}"}]}}`), &sparse))
	assert.Equal(t, discovery.Instance{ID: "i", Type: discovery.Dynamic, URISpec: "/{[}x{]}"}, sparse)
}

func TestURI(t *testing.T) {
	in := discovery.Instance{Name: "n", ID: "i", Address: "fd00::1", Port: 80, Type: discovery.Static, Registered: time.UnixMilli(5)}
	for spec, want := range map[string]string{
		"{scheme}://{address}:{ port }/{name}/{id}":   "http://[fd00::1]:80/mine/i",
		"{scheme}://[{address}]":                      "http://[fd00::1]",
		"{[}{service-type}{]}{registration-time-utc}": "{static}5",
	} {
		in.URISpec = spec
		uri, err := in.URI(map[string]string{"name": "mine"})
		require.NoError(t, err)
		assert.Equal(t, want, uri)
	}
	for spec, want := range map[string]string{
		"": "no URISpec", "{ssl-port}": "no value for {ssl-port}", "{a": "braces", "a}": "braces", "{a{b}}": "braces",
	} {
		in.URISpec = spec
		_, err := in.URI(nil)
		assert.ErrorContains(t, err, want)
	}
	assert.Equal(t, "[fd00::1]:80", in.HostPort())
	assert.Equal(t, "h:443", discovery.Instance{Address: "h", SSLPort: 443}.HostPort())
}
