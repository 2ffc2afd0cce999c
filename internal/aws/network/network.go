// Package network resolves where a class's instances go: subnets, security
// groups and placement groups.
package network

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/utils/clock"

	awsv1 "github.com/dovetail/dovetail/api/aws/v1"
	"github.com/dovetail/dovetail/internal/aws/memo"
	"github.com/dovetail/dovetail/internal/aws/sdk"
	"github.com/dovetail/dovetail/internal/catalog"
)

const groupLife = time.Minute

// Resolver is safe for concurrent use. Classes with the same terms share its
// answers, so callers must not change them.
type Resolver struct {
	ec2 *ec2.Client

	subnets    *memo.Cache[memo.Digest, []awsv1.Subnet]
	groups     *memo.Cache[memo.Digest, []awsv1.SecurityGroup]
	placements *memo.Cache[memo.Digest, *catalog.Placement]

	mu sync.Mutex
	// addresses is each subnet's free addresses, less those claimed since EC2 counted them.
	addresses map[string]*int64
}

// NewResolver returns a resolver that describes the same subnets at most once per subnetRefresh.
func NewResolver(client *ec2.Client, clock clock.PassiveClock, subnetRefresh time.Duration) *Resolver {
	return &Resolver{
		ec2:        client,
		subnets:    memo.New[memo.Digest, []awsv1.Subnet](clock, subnetRefresh),
		groups:     memo.New[memo.Digest, []awsv1.SecurityGroup](clock, groupLife),
		placements: memo.New[memo.Digest, *catalog.Placement](clock, groupLife),
		addresses:  map[string]*int64{},
	}
}

// SecurityGroups returns the groups that any term selects, by id.
func (r *Resolver) SecurityGroups(ctx context.Context, terms []awsv1.SecurityGroupSelectorTerm) ([]awsv1.SecurityGroup, error) {
	var queries sdk.Queries
	for _, term := range terms {
		switch {
		case term.ID != "":
			queries.AnyOf("group-id", term.ID)
		case term.Name != "":
			queries.AnyOf("group-name", term.Name)
		default:
			queries.AllOf(sdk.TagFilters(term.Tags))
		}
	}
	return r.groups.Load(memo.Sum(queries), func() ([]awsv1.SecurityGroup, error) {
		var groups []awsv1.SecurityGroup
		for _, filters := range queries {
			pages := ec2.NewDescribeSecurityGroupsPaginator(r.ec2, &ec2.DescribeSecurityGroupsInput{Filters: filters, MaxResults: aws.Int32(500)})
			found, err := sdk.Collect(ctx, pages, func(page *ec2.DescribeSecurityGroupsOutput) []ec2types.SecurityGroup { return page.SecurityGroups })
			if err != nil {
				return nil, fmt.Errorf("describing security groups: %w", err)
			}
			for i := range found {
				groups = append(groups, awsv1.SecurityGroup{ID: aws.ToString(found[i].GroupId), Name: aws.ToString(found[i].GroupName)})
			}
		}
		slices.SortFunc(groups, func(a, b awsv1.SecurityGroup) int { return cmp.Compare(a.ID, b.ID) })
		return slices.Compact(groups), nil
	})
}

// PlacementGroup returns the available group that the selector names, or nil.
func (r *Resolver) PlacementGroup(ctx context.Context, selector awsv1.PlacementGroupSelector) (*catalog.Placement, error) {
	input := &ec2.DescribePlacementGroupsInput{Filters: []ec2types.Filter{sdk.Filter("state", "available")}}
	if selector.ID != nil {
		input.GroupIds = []string{*selector.ID}
	} else {
		input.GroupNames = []string{aws.ToString(selector.Name)}
	}
	return r.placements.Load(memo.Sum(input), func() (placement *catalog.Placement, _ error) {
		out, err := r.ec2.DescribePlacementGroups(ctx, input)
		switch code := sdk.Code(err); {
		case code == "InvalidPlacementGroup.Unknown" || code == "InvalidPlacementGroupId.NotFound":
		case err != nil:
			return nil, fmt.Errorf("describing the placement group: %w", err)
		case len(out.PlacementGroups) > 0:
			group := &out.PlacementGroups[0]
			placement = &catalog.Placement{ID: aws.ToString(group.GroupId), Strategy: group.Strategy, Partitions: int(aws.ToInt32(group.PartitionCount))}
		}
		return placement, nil
	})
}
