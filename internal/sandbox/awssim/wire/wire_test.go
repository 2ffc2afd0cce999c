package wire

import (
	"errors"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

type Common struct {
	SubnetID string `required:"true"`
}

type sample struct {
	Common
	Kinds  []string `enum:"a,b" wire:"Kind"`
	Count  *int     `range:"1,9"`
	Nested struct{ On bool }
	At     time.Time
	Hidden string `wire:"-"`
}

func decode(t testing.TB, d Dialect, query string) (sample, error) {
	form, err := url.ParseQuery(query)
	if err != nil {
		t.Skip("not a form")
	}
	var s sample
	err = d.Decode(form, &s)
	return s, err
}

func TestDecodeOrdersListsByNumber(t *testing.T) {
	want := sample{Common: Common{"s"}, Kinds: []string{"b", "a"}, Count: new(3), Nested: struct{ On bool }{true}, At: time.Unix(0, 0)}
	for dialect, list := range map[Dialect]string{EC2: "Kind.10=a&Kind.9=b", Query: "Kind.member.10=a&Kind.member.9=b"} {
		got, err := decode(t, dialect, list+"&SubnetId=s&Count=3&Nested.On=true&At=1970-01-01T00:00:00Z")
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: error %v, (-want +got):\n%s", list, err, diff)
		}
	}
}

func TestDecodeNamesTheBadParameter(t *testing.T) {
	for query, want := range map[string]error{
		"SubnetId=":       ErrMissing,
		"SubnetID=s":      ErrUnknown,
		"Hidden=x":        ErrUnknown,
		"Nested.Off=true": ErrUnknown,
		"Count.1=1":       ErrUnknown,
		"Kind.first=a":    ErrUnknown,
		"Kind=a":          ErrInvalid,
		"Kind.1=c":        ErrInvalid,
		"Count=10":        ErrInvalid,
		"Count=1&Count=2": ErrInvalid,
		"Nested.On=yes":   ErrInvalid,
		"At=noon":         ErrInvalid,
	} {
		name, _, _ := strings.Cut(query, "=")
		if _, err := decode(t, EC2, query); !errors.Is(err, want) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v, want %v %s", query, err, want, name)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add("SubnetId=s&Kind.member.1=a&Count=3&Nested.On=true&At=1970-01-01T00:00:00Z")
	f.Fuzz(func(t *testing.T, query string) {
		for _, dialect := range []Dialect{EC2, Query} {
			if s, err := decode(t, dialect, query); err == nil && s.SubnetID == "" {
				t.Errorf("%q was accepted without its required parameter", query)
			}
		}
	})
}

func TestEncode(t *testing.T) {
	value := struct {
		sample
		Tags map[string]string
	}{sample{Common: Common{"<s>"}, Kinds: []string{"a"}, Hidden: "x"}, map[string]string{"k": ""}}
	for dialect, want := range map[Dialect]string{
		EC2: "<subnetId>&lt;s&gt;</subnetId><kind><item>a</item></kind><nested><on>false</on></nested>" +
			"<tags><item><key>k</key><value></value></item></tags>",
		Query: "<SubnetId>&lt;s&gt;</SubnetId><Kind><member>a</member></Kind><Nested><On>false</On></Nested>" +
			"<Tags><member><Key>k</Key><Value></Value></member></Tags>",
	} {
		if got := string(dialect.Encode(value)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
