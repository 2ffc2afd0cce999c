package awssim

import (
	"cmp"
	"strings"
)

var ssmService = &service{
	protocol: rpcProtocol{version: "1.1", target: "AmazonSSM"},
	codes:    rpcCodes,
	operations: map[string]operation{
		"GetParameter":        scoped((*Simulator).getParameter),
		"GetParametersByPath": scoped((*Simulator).getParametersByPath),
	},
}

// publicParameters starts the names of the parameters that AWS publishes.
const publicParameters = "/aws/service/"

type parameter struct {
	Name             string
	ARN              string
	Type             string
	DataType         string
	Value            string
	Version          int
	LastModifiedDate int64
}

func parameterARN(name string) string {
	resource := "parameter/" + strings.TrimPrefix(name, "/")
	if strings.HasPrefix(name, publicParameters) {
		return "arn:aws:ssm:" + Region + "::" + resource
	}
	return regionalARN("ssm", resource)
}

func (s *Simulator) putParameter(name, value string) {
	p := &parameter{Name: name, ARN: parameterARN(name), Type: "String", DataType: "text", Value: value, Version: 1, LastModifiedDate: s.now.Unix()}
	if old := s.parameters[p.ARN]; old != nil {
		p.Version += old.Version
	}
	s.parameters[p.ARN] = p
}

type getParameterInput struct {
	Name string
	// WithDecryption makes no difference, since no parameter is encrypted.
	WithDecryption bool
}

type getParameterOutput struct{ Parameter *parameter }

func (s *Simulator) getParameter(c *call, in *getParameterInput) (*getParameterOutput, error) {
	arn := in.Name
	if !strings.HasPrefix(arn, "arn:") {
		arn = parameterARN(in.Name)
	}
	if err := s.permit(c, access{resource: arn}); err != nil {
		return nil, err
	}
	if s.parameters[arn] == nil {
		return nil, badRequest("ParameterNotFound").errorf("The parameter %s does not exist.", in.Name)
	}
	return &getParameterOutput{s.parameters[arn]}, nil
}

type getParametersByPathInput struct {
	Path           string
	Recursive      bool
	WithDecryption bool
	MaxResults     int
	NextToken      string
}

type getParametersByPathOutput struct {
	Parameters []*parameter
	NextToken  string `json:",omitempty"`
}

func (s *Simulator) getParametersByPath(c *call, in *getParametersByPathInput) (*getParametersByPathOutput, error) {
	const maxPage = 10
	if !strings.HasPrefix(in.Path, "/") {
		return nil, validationFailed.errorf("The path %q does not begin with a forward slash.", in.Path)
	}
	if in.MaxResults < 0 || in.MaxResults > maxPage {
		return nil, validationFailed.errorf("MaxResults must be between 1 and %d.", maxPage)
	}
	if err := s.permit(c, access{resource: parameterARN(in.Path)}); err != nil {
		return nil, err
	}
	inFolder := func(p *parameter) bool {
		rest, ok := strings.CutPrefix(p.Name, strings.TrimSuffix(in.Path, "/")+"/")
		return ok && (in.Recursive || !strings.Contains(rest, "/"))
	}
	found, next, err := page(s.parameters, inFolder, cmp.Or(in.MaxResults, maxPage), in.NextToken, badRequest("InvalidNextToken"))
	return &getParametersByPathOutput{append([]*parameter{}, found...), next}, err
}
