package awssim

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
)

var pricingService = &service{
	protocol:   rpcProtocol{version: "1.1", target: "AWSPriceListService"},
	codes:      rpcCodes,
	global:     true,
	operations: map[string]operation{"GetProducts": unscoped((*Simulator).getProducts)},
}

const ec2ServiceCode = "AmazonEC2"

// A product is a row of the price list. Only Linux on demand is listed.
type product struct {
	Product     productDescription              `json:"product"`
	ServiceCode string                          `json:"serviceCode"`
	Terms       map[string]map[string]priceTerm `json:"terms"`
}

type productDescription struct {
	SKU        string            `json:"sku"`
	Family     string            `json:"productFamily"`
	Attributes map[string]string `json:"attributes"`
}

type priceTerm struct {
	SKU             string                    `json:"sku"`
	PriceDimensions map[string]priceDimension `json:"priceDimensions"`
}

type priceDimension struct {
	Unit         string            `json:"unit"`
	PricePerUnit map[string]string `json:"pricePerUnit"`
}

// addProducts lists bare metal under both tenancies, which cost the same there.
func (s *Simulator) addProducts(t *instanceType) {
	if t.onDemandPrice == 0 {
		return
	}
	family, tenancies := "Compute Instance", []string{"Shared"}
	if aws.ToBool(t.Metal) {
		family, tenancies = "Compute Instance (bare metal)", []string{"Shared", "Dedicated"}
	}
	for _, tenancy := range tenancies {
		sku := strings.ToUpper(idFor("", t.Name+tenancy))
		term := sku + ".JRTCKXETXF"
		hourly := priceDimension{"Hrs", map[string]string{"USD": strconv.FormatFloat(t.onDemandPrice, 'f', 10, 64)}}
		s.products[sku] = &product{
			ServiceCode: ec2ServiceCode,
			Product: productDescription{sku, family, map[string]string{
				"instanceType":    t.Name,
				"tenancy":         tenancy,
				"servicecode":     ec2ServiceCode,
				"regionCode":      Region,
				"location":        "US East (N. Virginia)",
				"operatingSystem": "Linux",
				"licenseModel":    "No License required",
				"preInstalledSw":  "NA",
				"capacitystatus":  "Used",
				"marketoption":    "OnDemand",
			}},
			Terms: map[string]map[string]priceTerm{"OnDemand": {term: {sku, map[string]priceDimension{term + ".6YS6EN2CT7": hourly}}}},
		}
	}
}

// field ignores case, as the price list's filters do.
func (p *product) field(name string) (value string, known bool) {
	if strings.EqualFold(name, "productFamily") {
		return p.Product.Family, true
	}
	for key, value := range p.Product.Attributes {
		if strings.EqualFold(key, name) {
			return value, true
		}
	}
	return "", false
}

type productFilter struct{ Type, Field, Value string }

type getProductsInput struct {
	ServiceCode   string
	FormatVersion string
	Filters       []productFilter
	MaxResults    int
	NextToken     string
}

type getProductsOutput struct {
	FormatVersion string
	// PriceList holds each row as a string of JSON.
	PriceList []string
	NextToken string `json:",omitempty"`
}

func (s *Simulator) getProducts(in *getProductsInput) (*getProductsOutput, error) {
	const maxPage, format = 100, "aws_v1"
	invalid := badRequest("InvalidParameterException")
	switch {
	case in.ServiceCode != ec2ServiceCode:
		return nil, invalid.errorf("The service code is %q, and only %s is simulated.", in.ServiceCode, ec2ServiceCode)
	case in.MaxResults < 0 || in.MaxResults > maxPage:
		return nil, invalid.errorf("MaxResults must be between 1 and %d.", maxPage)
	case cmp.Or(in.FormatVersion, format) != format:
		return nil, invalid.errorf("The format version must be %s.", format)
	}
	for _, f := range in.Filters {
		known := findFunc(s.products, func(p *product) bool { _, ok := p.field(f.Field); return ok }) != nil
		if !known || f.Type != "TERM_MATCH" {
			return nil, invalid.errorf("A filter of type %q on the field %q is not simulated.", f.Type, f.Field)
		}
	}
	passes := func(p *product) bool {
		return !slices.ContainsFunc(in.Filters, func(f productFilter) bool {
			value, _ := p.field(f.Field)
			return !strings.EqualFold(value, f.Value)
		})
	}
	found, next, err := page(s.products, passes, cmp.Or(in.MaxResults, maxPage), in.NextToken, badRequest("InvalidNextTokenException"))
	out := &getProductsOutput{FormatVersion: format, PriceList: []string{}, NextToken: next}
	for _, p := range found {
		out.PriceList = append(out.PriceList, string(mustJSON(p)))
	}
	return out, err
}
