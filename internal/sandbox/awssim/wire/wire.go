// Package wire maps Go structs to and from AWS's two query protocols, whose
// requests are forms and whose replies are XML.
//
// A field travels under its Go name, with initialisms spelled as AWS spells
// them (SubnetID is SubnetId), and embedded structs are flattened. Tags adjust that:
//
//	wire:"tagSet"    another name; "-" keeps the field off the wire
//	required:"true"  a request must hold the parameter
//	enum:"a,b"       the only values that a request may give
//	range:"1,64"     the bounds of an integer in a request
package wire

import (
	"cmp"
	"reflect"
	"strings"
	"sync"
	"time"
)

// A Dialect is one of the query protocols.
type Dialect int

const (
	// EC2 is the protocol that Smithy calls ec2Query.
	EC2 Dialect = iota
	// Query is awsQuery, which IAM and STS speak.
	Query
)

// TimeLayout is how the query protocols write times, in UTC.
const TimeLayout = "2006-01-02T15:04:05.000Z"

type field struct {
	index []int
	tag   reflect.StructTag
	// name starts with a capital, and element is what EC2's replies call the field.
	name, element string
}

var (
	timeType    = reflect.TypeFor[time.Time]()
	fieldCache  sync.Map
	initialisms = strings.NewReplacer("ARN", "Arn", "CIDR", "Cidr", "CPU", "Cpu", "DNS", "Dns", "HTTP", "Http",
		"ID", "Id", "IP", "Ip", "TCP", "Tcp", "UDP", "Udp", "VPC", "Vpc")
	// The SDK's instance type record is encoded as it is, and cannot carry tags.
	irregularNames = map[string]string{
		"EbsCards":       "ebsCardSet",
		"InterfaceTypes": "interfaceTypeSet",
		"Workloads":      "workloadSet",
	}
)

func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		fields, _ := cached.([]field)
		return fields
	}
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		name := cmp.Or(f.Tag.Get("wire"), irregularNames[f.Name], initialisms.Replace(f.Name))
		if f.Anonymous || !f.IsExported() || name == "-" {
			continue
		}
		fields = append(fields, field{
			index:   f.Index,
			tag:     f.Tag,
			name:    strings.ToUpper(name[:1]) + name[1:],
			element: strings.ToLower(name[:1]) + name[1:],
		})
	}
	fieldCache.Store(t, fields)
	return fields
}
