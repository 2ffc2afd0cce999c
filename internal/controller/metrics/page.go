package metrics

import (
	"bufio"
	"strconv"
	"strings"
)

// page writes gauges in Prometheus's text format as they are worked out. The
// client library would first hold and sort them all, which takes gigabytes for
// the pods and nodes of a large cluster.
type page struct {
	out     *bufio.Writer
	name    string
	heading string
	line    []byte
}

// labels is label pairs as text, each followed by a comma.
type labels []byte

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// with appends names and values, given in turn.
func (l labels) with(pairs ...string) labels {
	for i := 0; i < len(pairs); i += 2 {
		l = append(append(l, pairs[i]...), `="`...)
		l = append(append(l, escaper.Replace(pairs[i+1])...), `",`...)
	}
	return l
}

// gauge starts a family, whose samples follow. Each must have other labels.
func (p *page) gauge(name, help string) {
	p.name, p.heading = name, "# HELP "+name+" "+help+"\n# TYPE "+name+" gauge\n"
}

// sample takes the labels that several samples share, if any, and its own as names and values in turn.
func (p *page) sample(value float64, shared labels, pairs ...string) {
	line := append(append(p.line[:0], p.heading...), p.name...)
	if len(shared)+len(pairs) > 0 {
		line = labels(append(append(line, '{'), shared...)).with(pairs...)
		line[len(line)-1] = '}'
	}
	p.line, p.heading = append(strconv.AppendFloat(append(line, ' '), value, 'g', -1, 64), '\n'), ""
	_, _ = p.out.Write(p.line) // The writer keeps its error for Flush.
}

// labelValue spells a resource as the label resource_type does.
func labelValue(resource string) string {
	return strings.ToLower(strings.ReplaceAll(resource, "-", "_"))
}

// labelName spells a Kubernetes label key as a Prometheus label.
var labelName = strings.NewReplacer("-", "_", ".", "_", "/", "_").Replace
