package awssim

import (
	"cmp"
	"time"
)

var zonalShiftService = &service{
	protocol:   restProtocol{routes: map[string]string{"GET /managedresources/{}": "GetManagedResource"}},
	codes:      restCodes,
	operations: map[string]operation{"GetManagedResource": scoped((*Simulator).getManagedResource)},
}

type zonalShift struct {
	ID            string `json:"zonalShiftId"`
	Resource      string `json:"resourceIdentifier"`
	AppliedStatus string `json:"appliedStatus"`
	// AwayFrom is a zone's id.
	AwayFrom   string `json:"awayFrom"`
	StartTime  int64  `json:"startTime"`
	ExpiryTime int64  `json:"expiryTime"`
}

type managedResource struct {
	ARN         string       `json:"arn"`
	Name        string       `json:"name"`
	ZonalShifts []zonalShift `json:"zonalShifts"`
}

func (s *Simulator) getManagedResource(c *call, _ *nothing) (*managedResource, error) {
	const longestShift = 72 * time.Hour
	arn := c.path[0]
	if err := s.permit(c, access{resource: arn, keys: map[string]string{"arc-zonal-shift:ResourceIdentifier": arn}}); err != nil {
		return nil, err
	}
	if arn != s.clusterARN() {
		return nil, resourceNotFound.errorf("The resource %s is not registered for zonal shift.", arn)
	}
	out := &managedResource{arn, s.opts.ClusterName, []zonalShift{}}
	for _, z := range s.zones {
		if f := s.findFault(ZonalShift, func(f *Fault) bool { return selects(f.Zone, z.ZoneName) }); f != nil {
			expiry := f.since.Add(cmp.Or(f.For, longestShift))
			out.ZonalShifts = append(out.ZonalShifts, zonalShift{idFor("", z.ZoneID), arn, "APPLIED", z.ZoneID, f.since.Unix(), expiry.Unix()})
		}
	}
	return out, nil
}
