package inventory

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/dovetail/dovetail/internal/aws/sdk"
	"github.com/dovetail/dovetail/internal/catalog/data"
)

// Pull reads the whole catalog of cfg's region, within the standard IAM policy.
// That policy reveals a zone's id only through a subnet in it.
func Pull(ctx context.Context, cfg aws.Config) (*data.Catalog, error) {
	if !HasPricingAPI(cfg.Region) {
		return nil, fmt.Errorf("region %s has no Pricing API to read on-demand prices from", cfg.Region)
	}
	client := sdk.NewEC2(cfg)
	types, err := Types(ctx, client)
	if err != nil {
		return nil, err
	}
	onDemand, err := OnDemandPrices(ctx, cfg)
	if err != nil {
		return nil, err
	}
	spot, err := SpotPrices(ctx, client, time.Now())
	if err != nil {
		return nil, err
	}
	subnets, err := sdk.Collect(ctx, ec2.NewDescribeSubnetsPaginator(client, &ec2.DescribeSubnetsInput{MaxResults: aws.Int32(500)}),
		func(page *ec2.DescribeSubnetsOutput) []ec2types.Subnet { return page.Subnets })
	if err != nil {
		return nil, fmt.Errorf("describing subnets: %w", err)
	}

	pulled := &data.Catalog{Region: cfg.Region, ZoneIDs: map[string]string{}, InstanceTypes: types}
	for i := range types {
		types[i].OnDemandPrice, types[i].SpotPrices = onDemand[types[i].Name()], spot[types[i].Name()]
	}
	for _, subnet := range subnets {
		pulled.ZoneIDs[aws.ToString(subnet.AvailabilityZone)] = aws.ToString(subnet.AvailabilityZoneId)
	}
	return pulled, nil
}
