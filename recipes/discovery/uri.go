package discovery

import (
	"fmt"
	"maps"
	"net/netip"
	"strconv"
	"strings"
)

// A uriSpec is a template as Curator stores it.
type uriSpec struct {
	Parts []uriPart `json:"parts"`
}

type uriPart struct {
	Value    string `json:"value"`
	Variable bool   `json:"variable"`
}

// parseURISpec returns nil for an empty template.
func parseURISpec(template string) (*uriSpec, error) {
	if template == "" {
		return nil, nil
	}
	spec := new(uriSpec)
	for rest := template; rest != ""; {
		text, after, opened := strings.Cut(rest, "{")
		name, after, closed := strings.Cut(after, "}")
		if opened != closed || strings.Contains(text, "}") || strings.Contains(name, "{") {
			return nil, fmt.Errorf("the braces of URISpec %q do not match", template)
		}
		if text != "" {
			spec.Parts = append(spec.Parts, uriPart{text, false})
		}
		if opened {
			spec.Parts = append(spec.Parts, uriPart{strings.TrimSpace(name), true})
		}
		rest = after
	}
	return spec, nil
}

var escapeBraces = strings.NewReplacer("{", "{[}", "}", "{]}")

func (spec *uriSpec) template() string {
	if spec == nil {
		return ""
	}
	var b strings.Builder
	for _, part := range spec.Parts {
		if part.Variable {
			b.WriteString("{" + part.Value + "}")
		} else {
			b.WriteString(escapeBraces.Replace(part.Value))
		}
	}
	return b.String()
}

// URI fills in the instance's URISpec from variables, which may be nil, and from Curator's
// own: scheme (https if there is an SSLPort, else http), name, id, address, port, ssl-port,
// registration-time-utc and service-type. {[} and {]} stand for braces.
//
// Unlike Curator, it fails on a variable without a value, and puts brackets around an IPv6
// address that follows "://".
func (in Instance) URI(variables map[string]string) (string, error) {
	spec, err := parseURISpec(in.URISpec)
	if err != nil {
		return "", fmt.Errorf("docent: %w", err)
	} else if spec == nil {
		return "", fmt.Errorf("docent: instance %q has no URISpec", in.ID)
	}
	values := map[string]string{
		"[": "{", "]": "}", "scheme": "http", "name": in.Name, "id": in.ID, "address": in.Address,
		"service-type": strings.ToLower(string(in.Type)),
	}
	if !in.Registered.IsZero() {
		values["registration-time-utc"] = strconv.FormatInt(in.Registered.UnixMilli(), 10)
	}
	if in.Port != 0 {
		values["port"] = strconv.Itoa(in.Port)
	}
	if in.SSLPort != 0 {
		values["scheme"], values["ssl-port"] = "https", strconv.Itoa(in.SSLPort)
	}
	maps.Copy(values, variables)

	var b strings.Builder
	for _, part := range spec.Parts {
		value := part.Value
		if part.Variable {
			var known bool
			if value, known = values[part.Value]; !known {
				return "", fmt.Errorf("docent: instance %q has no value for {%s}", in.ID, part.Value)
			}
			if ip, err := netip.ParseAddr(value); err == nil && ip.Is6() && strings.HasSuffix(b.String(), "://") {
				value = "[" + strings.Replace(value, "%", "%25", 1) + "]"
			}
		}
		b.WriteString(value)
	}
	return b.String(), nil
}
