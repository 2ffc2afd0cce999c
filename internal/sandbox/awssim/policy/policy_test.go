package policy

import (
	"strings"
	"testing"
)

func TestDecide(t *testing.T) {
	const all = `"Effect": "Allow", "Action": "*", "Resource": "*"`
	request := Request{Action: "ec2:CreateTags", Resource: "arn:aws:ec2:::instance/i-1"}
	request.Set("aws:RequestTag/Team", "web")
	request.Set("aws:TagKeys", "Team", "Name")

	for statements, want := range map[string]Decision{
		`"Effect": "Allow", "Action": "EC2:create*", "Resource": "*:instance/*"`:               Allowed,
		`"Effect": "Allow", "Action": "ec2:Delete*", "Resource": "*"`:                          NotAllowed,
		`"Effect": "Allow", "Action": "*", "NotResource": "*/i-1"`:                             NotAllowed,
		all + `}, {"Effect": "Deny", "NotAction": ["iam:*"], "Resource": "*"`:                  Denied,
		all + `, "Condition": {"StringEquals": {"aws:requesttag/team": ["db", "web"]}}`:        Allowed,
		all + `, "Condition": {"StringEquals": {"aws:RequestTag/Team": "w*"}}`:                 NotAllowed,
		all + `, "Condition": {"StringLike": {"aws:RequestTag/Team": "w*", "absent": "*"}}`:    NotAllowed,
		all + `, "Condition": {"StringEqualsIfExists": {"absent": "x"}}`:                       Allowed,
		all + `, "Condition": {"StringEqualsIfExists": {"aws:RequestTag/Team": "db"}}`:         NotAllowed,
		all + `, "Condition": {"StringNotEquals": {"absent": "x"}}`:                            Allowed,
		all + `, "Condition": {"ForAllValues:StringEquals": {"aws:TagKeys": "Name"}}`:          NotAllowed,
		all + `, "Condition": {"ForAllValues:StringEquals": {"aws:TagKeys": ["Name","Team"]}}`: Allowed,
		all + `, "Condition": {"ForAnyValue:StringEquals": {"aws:TagKeys": "Name"}}`:           Allowed,
		all + `, "Condition": {"ForAnyValue:StringNotEquals": {"absent": "x"}}`:                NotAllowed,
		all + `, "Condition": {"Null": {"absent": "true", "aws:TagKeys": "false"}}`:            Allowed,
	} {
		parsed, err := Parse(`{"Statement": [{` + statements + `}]}`)
		if err != nil {
			t.Fatalf("%s: %v", statements, err)
		}
		if got := Decide(parsed, request); got != want {
			t.Errorf("%s: got decision %d, want %d", statements, got, want)
		}
	}
}

func TestParseRefusesWhatCannotBeEvaluated(t *testing.T) {
	for text, want := range map[string]string{
		`[`:                                 "not a policy document",
		`{}`:                                "no statement",
		`{"Statement": {"Principal": "*"}}`: "Principal",
		`{"Statement": {"Effect": "Deny", "Resource": "*"}}`:                                                "Action",
		`{"Statement": {"Effect": "Deny", "Action": "*"}}`:                                                  "Resource",
		`{"Statement": {"Effect": "Deny", "Action": "*", "Resource": "*", "Condition": {"IpAddress": {}}}}`: "IpAddress",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%s) = %v, want an error with %q", text, err, want)
		}
	}
}
