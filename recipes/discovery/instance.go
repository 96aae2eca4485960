package discovery

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Type says what kind of node an instance has. The values are Curator's.
type Type string

const (
	// Dynamic instances go with their session. This is the default.
	Dynamic Type = "DYNAMIC"
	// DynamicSequential instances are Dynamic ones whose node's name ends in a number.
	DynamicSequential Type = "DYNAMIC_SEQUENTIAL"
	// Static instances stay until they are removed. Curator's REST server removes old ones.
	Static Type = "STATIC"
	// Permanent instances stay until they are removed.
	Permanent Type = "PERMANENT"
)

// An Instance is one provider of a service. Its JSON form is Curator's.
type Instance struct {
	Name    string // of the service
	ID      string
	Address string // a host name or an IP address
	Port    int    // 0 for none
	SSLPort int    // 0 for none
	// Payload is any JSON value. Java reads an array as an ArrayList, and an object as a
	// Map unless its field "@class" names a class. Java's other types keep Jackson's form,
	// such as ["java.lang.Long", 5].
	Payload    json.RawMessage
	Registered time.Time // kept to the millisecond
	Type       Type
	// URISpec is a template for [Instance.URI], such as "{scheme}://{address}:{port}/api".
	URISpec string
	// Disabled instances are listed but never picked.
	Disabled bool
}

// HostPort returns the address and Port, or without one SSLPort, in the form for net.Dial.
func (in Instance) HostPort() string {
	port := in.Port
	if port == 0 {
		port = in.SSLPort
	}
	return net.JoinHostPort(in.Address, strconv.Itoa(port))
}

func (in Instance) clone() Instance {
	in.Payload = slices.Clone(in.Payload)
	return in
}

// A record is an instance as Curator stores it.
type record struct {
	Name       string          `json:"name"`
	ID         string          `json:"id"`
	Address    string          `json:"address"`
	Port       *int            `json:"port"`
	SSLPort    *int            `json:"sslPort"`
	Payload    json.RawMessage `json:"payload"`
	Registered int64           `json:"registrationTimeUTC"`
	Type       Type            `json:"serviceType"`
	URISpec    *uriSpec        `json:"uriSpec"`
	// Enabled is written only when false, since old Java readers fail on the field.
	Enabled *bool `json:"enabled,omitempty"`
}

// MarshalJSON refuses an instance that Java could not read, since one such fails
// Curator's every query for the service.
func (in Instance) MarshalJSON() (data []byte, err error) {
	r := record{Name: in.Name, ID: in.ID, Address: in.Address, Type: in.Type}
	switch in.Type {
	case "":
		r.Type = Dynamic
	case Dynamic, DynamicSequential, Static, Permanent:
	default:
		return nil, fmt.Errorf("unknown type %q", in.Type)
	}
	if r.Port, err = optionalPort(in.Port); err != nil {
		return nil, err
	}
	if r.SSLPort, err = optionalPort(in.SSLPort); err != nil {
		return nil, err
	}
	if r.URISpec, err = parseURISpec(in.URISpec); err != nil {
		return nil, err
	}
	if r.Payload, err = storedPayload(in.Payload); err != nil {
		return nil, err
	}
	if !in.Registered.IsZero() {
		r.Registered = in.Registered.UnixMilli()
	}
	if in.Disabled {
		r.Enabled = new(false)
	}
	return json.Marshal(r)
}

func optionalPort(port int) (*int, error) {
	if port < 0 || port > 65535 {
		return nil, fmt.Errorf("port %d is out of range", port)
	} else if port == 0 {
		return nil, nil
	}
	return &port, nil
}

// listClass goes before an array. Java reads any array as a class's name and a value.
const listClass = "java.util.ArrayList"

func storedPayload(payload json.RawMessage) (json.RawMessage, error) {
	if payload = bytes.TrimSpace(payload); len(payload) == 0 {
		return nil, nil
	}
	if !json.Valid(payload) {
		return nil, errors.New("the payload is not JSON")
	}
	if class, _ := splitClass(payload); payload[0] == '[' && !strings.HasPrefix(class, "java.") {
		return fmt.Appendf(nil, "[%q,%s]", listClass, payload), nil
	}
	return payload, nil
}

// splitClass takes apart an array of a string and one more value.
func splitClass(payload json.RawMessage) (class string, value json.RawMessage) {
	var pair []json.RawMessage
	if json.Unmarshal(payload, &pair) != nil || len(pair) != 2 || json.Unmarshal(pair[0], &class) != nil {
		return "", nil
	}
	return class, pair[1]
}

// UnmarshalJSON is as lenient as Curator: fields may be missing, null or unknown.
func (in *Instance) UnmarshalJSON(data []byte) error {
	r := record{Type: Dynamic}
	if err := json.Unmarshal(data, &r); err != nil {
		return err
	}
	*in = Instance{
		Name: r.Name, ID: r.ID, Address: r.Address, Type: r.Type,
		URISpec: r.URISpec.template(), Disabled: r.Enabled != nil && !*r.Enabled,
	}
	if r.Port != nil {
		in.Port = *r.Port
	}
	if r.SSLPort != nil {
		in.SSLPort = *r.SSLPort
	}
	if class, list := splitClass(r.Payload); class == listClass {
		in.Payload = list
	} else if string(r.Payload) != "null" {
		in.Payload = r.Payload
	}
	if r.Registered != 0 {
		in.Registered = time.UnixMilli(r.Registered)
	}
	return nil
}
