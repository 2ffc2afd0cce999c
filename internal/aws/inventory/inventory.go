// Package inventory reads what a region sells: instance types, their zones and their prices.
package inventory

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/dovetail/dovetail/internal/aws/sdk"
	"github.com/dovetail/dovetail/internal/catalog/data"
)

// Types returns the instance types that can be nodes, by name, with their
// zones and without prices.
func Types(ctx context.Context, client *ec2.Client) ([]data.InstanceType, error) {
	infos, err := sdk.Collect(ctx, ec2.NewDescribeInstanceTypesPaginator(client, &ec2.DescribeInstanceTypesInput{
		Filters: []ec2types.Filter{
			sdk.Filter("supported-virtualization-type", "hvm"),
			sdk.Filter("processor-info.supported-architecture", "x86_64", "arm64"),
		},
		MaxResults: aws.Int32(100),
	}), func(page *ec2.DescribeInstanceTypesOutput) []ec2types.InstanceTypeInfo { return page.InstanceTypes })
	if err != nil {
		return nil, fmt.Errorf("describing instance types: %w", err)
	}
	offerings, err := sdk.Collect(ctx, ec2.NewDescribeInstanceTypeOfferingsPaginator(client, &ec2.DescribeInstanceTypeOfferingsInput{
		LocationType: ec2types.LocationTypeAvailabilityZone,
		MaxResults:   aws.Int32(1000),
	}), func(page *ec2.DescribeInstanceTypeOfferingsOutput) []ec2types.InstanceTypeOffering {
		return page.InstanceTypeOfferings
	})
	if err != nil {
		return nil, fmt.Errorf("describing instance type offerings: %w", err)
	}

	zones := map[ec2types.InstanceType][]string{}
	for _, offering := range offerings {
		zones[offering.InstanceType] = append(zones[offering.InstanceType], aws.ToString(offering.Location))
	}
	types := make([]data.InstanceType, len(infos))
	for i := range infos {
		types[i] = data.InstanceType{Info: infos[i], Zones: slices.Sorted(slices.Values(zones[infos[i].InstanceType]))}
	}
	slices.SortFunc(types, func(a, b data.InstanceType) int { return strings.Compare(a.Name(), b.Name()) })
	return types, nil
}
