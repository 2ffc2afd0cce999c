package awssim

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

var reservationKind = kind{
	resourceType: "capacity-reservation", idPrefix: "cr-",
	notFound: "InvalidCapacityReservationId.NotFound", malformed: "InvalidCapacityReservationId.Malformed", minPage: 1, maxPage: 1000,
}

const (
	open             = "open"
	reservationsOnly = "capacity-reservations-only"
	cancelled        = "cancelled"

	// blockNotice is how long before the end of a capacity block its instances are terminated.
	blockNotice = 30 * time.Minute
)

type capacityReservation struct {
	tagged
	CapacityReservationID           string `filter:"capacity-reservation-id"`
	CapacityReservationARN          string
	OwnerID                         string `filter:"owner-id"`
	State                           string `filter:"state"`
	InstanceType                    string `filter:"instance-type"`
	InstancePlatform                string `filter:"instance-platform"`
	AvailabilityZone                string `filter:"availability-zone"`
	AvailabilityZoneID              string `filter:"availability-zone-id"`
	Tenancy                         string `filter:"tenancy"`
	InstanceMatchCriteria           string `filter:"instance-match-criteria"`
	EndDateType                     string `filter:"end-date-type"`
	ReservationType                 string
	TotalInstanceCount              int
	AvailableInstanceCount          int
	CreateDate, StartDate, EndDate  time.Time
	Interruptible                   bool
	InterruptibleCapacityAllocation *allocation
	InterruptionInfo                *interruptionInfo

	used int
}

func (s *Simulator) addReservation(seed *Reservation) error {
	z, err := s.findZone(seed.Zone)
	switch {
	case err != nil:
		return err
	case s.offerings[poolKey(seed.InstanceType, seed.Zone)] == nil:
		return unsupported.errorf("The instance type '%s' is not offered in %s.", seed.InstanceType, seed.Zone)
	case seed.Count < 1:
		return invalidValue.errorf("A capacity reservation holds at least one instance.")
	case !seed.End.IsZero() && !seed.End.After(s.now):
		return invalidValue.errorf("The end date is in the past.")
	}
	if err := claimID(s, reservationKind, s.reservations, &seed.ID); err != nil {
		return err
	}
	r := &capacityReservation{
		tagged:                 tagged{mergeTags(seed.Tags)},
		CapacityReservationID:  seed.ID,
		CapacityReservationARN: ec2ARN(reservationKind.resourceType, seed.ID),
		OwnerID:                cmp.Or(seed.Owner, AccountID),
		State:                  active,
		InstanceType:           seed.InstanceType,
		InstancePlatform:       linux,
		AvailabilityZone:       z.ZoneName,
		AvailabilityZoneID:     z.ZoneID,
		Tenancy:                "default",
		InstanceMatchCriteria:  "targeted",
		EndDateType:            "unlimited",
		ReservationType:        "default",
		TotalInstanceCount:     seed.Count,
		AvailableInstanceCount: seed.Count,
		CreateDate:             s.now,
		StartDate:              s.now,
		EndDate:                seed.End,
		Interruptible:          seed.Interruptible,
	}
	if seed.Open {
		r.InstanceMatchCriteria = open
	}
	if seed.CapacityBlock {
		r.ReservationType = capacityBlockMarket
	}
	if !seed.End.IsZero() {
		r.EndDateType = "limited"
		s.scheduleEnd(r)
	}
	s.reservations[seed.ID] = r
	return nil
}

func (s *Simulator) scheduleEnd(r *capacityReservation) {
	left := r.EndDate.Sub(s.now)
	if r.ReservationType == capacityBlockMarket {
		s.after(left-blockNotice, func() {
			for _, inst := range s.occupants(r) {
				s.terminate(inst)
			}
		})
	}
	s.after(left, func() { s.endReservation(r, "expired") })
}

// endReservation lets the occupants run on, on demand.
func (s *Simulator) endReservation(r *capacityReservation, state string) {
	if r.State != active {
		return
	}
	r.State = state
	for _, inst := range s.occupants(r) {
		s.leaveReservation(inst)
	}
	s.recount(r)
}

func (s *Simulator) occupants(r *capacityReservation) []*instance {
	return s.instancesWhere(func(inst *instance) bool { return inst.CapacityReservationID == r.CapacityReservationID })
}

// market is the one that a launch into the reservation must name.
func (r *capacityReservation) market() string {
	switch {
	case r.Interruptible:
		return interruptibleMarket
	case r.ReservationType == capacityBlockMarket:
		return capacityBlockMarket
	default:
		return ""
	}
}

func (r *capacityReservation) fits(l *launch) bool {
	return r.InstanceType == l.InstanceType && r.AvailabilityZone == l.subnet.AvailabilityZone &&
		r.Tenancy == cmp.Or(l.Placement.Tenancy, "default") && r.market() == l.market() && l.image.Platform == ""
}

func (s *Simulator) resolveReservation(l *launch) (err error) {
	spec := &l.CapacityReservationSpecification
	switch {
	case spec.CapacityReservationTarget == nil && l.market() != "" && l.market() != Spot:
		return invalidCombination.errorf("The market type %s needs a capacity reservation target.", l.market())
	case spec.CapacityReservationTarget == nil:
		spec.CapacityReservationPreference = cmp.Or(spec.CapacityReservationPreference, open)
	case spec.CapacityReservationPreference == "" || spec.CapacityReservationPreference == reservationsOnly:
		l.reservation, err = find(reservationKind, s.reservations, spec.CapacityReservationTarget.CapacityReservationID)
	default:
		return invalidCombination.errorf("A capacity reservation target cannot be used with the preference '%s'.", spec.CapacityReservationPreference)
	}
	return err
}

// reservationFor returns the reservation with room that a launch would go into, or nil.
func (s *Simulator) reservationFor(l *launch) *capacityReservation {
	for _, id := range slices.Sorted(maps.Keys(s.reservations)) {
		r := s.reservations[id]
		matched := l.reservation == nil && r.InstanceMatchCriteria == open && l.CapacityReservationSpecification.CapacityReservationPreference != "none"
		if (r == l.reservation || matched) && r.fits(l) && r.AvailableInstanceCount > 0 {
			return r
		}
	}
	return nil
}

func (s *Simulator) checkReservation(l *launch) error {
	target := l.reservation
	if target != nil && !target.fits(l) {
		return invalidValue.errorf("The attributes of the capacity reservation %s do not match the launch's instance type, zone, platform, tenancy or market type.",
			target.CapacityReservationID)
	}
	needed := target != nil || l.CapacityReservationSpecification.CapacityReservationPreference == reservationsOnly
	if needed && s.reservationFor(l) == nil {
		return badRequest("ReservationCapacityExceeded").
			errorf("The requested reservation does not have sufficient compatible and available capacity for this request.")
	}
	return nil
}

func (s *Simulator) occupyReservation(inst *instance, l *launch) {
	if r := s.reservationFor(l); r != nil {
		inst.CapacityReservationID = r.CapacityReservationID
		r.used++
		s.recount(r)
	}
}

func (s *Simulator) leaveReservation(inst *instance) {
	if r := s.reservations[inst.CapacityReservationID]; r != nil {
		inst.CapacityReservationID = ""
		r.used--
		s.recount(r)
	}
}

// recount must follow every change to a reservation's use, size or state.
func (s *Simulator) recount(r *capacityReservation) {
	if r.InterruptionInfo != nil && r.State == active {
		s.settleAllocation(s.reservations[r.InterruptionInfo.SourceCapacityReservationID], r)
	}
	r.AvailableInstanceCount = 0
	if r.State == active {
		r.AvailableInstanceCount = r.TotalInstanceCount - r.used
	}
}

type describeReservationsInput struct {
	listing
	IDs []string `wire:"CapacityReservationId"`
}

type describeReservationsOutput struct {
	CapacityReservationSet []*capacityReservation
	NextToken              string
}

func (s *Simulator) describeReservations(in *describeReservationsInput) (*describeReservationsOutput, error) {
	found, next, err := describe(reservationKind, s.reservations, in.IDs, in.listing)
	return &describeReservationsOutput{found, next}, err
}

type createReservationInput struct {
	ClientToken           string
	InstanceType          string `required:"true"`
	InstancePlatform      string `enum:"Linux/UNIX"        required:"true"`
	AvailabilityZone      string `required:"true"`
	InstanceCount         int    `required:"true"`
	InstanceMatchCriteria string `enum:"open,targeted"`
	EndDateType           string `enum:"limited,unlimited"`
	EndDate               time.Time
	TagSpecifications     []tagSpecification
}

type createReservationOutput struct{ CapacityReservation *capacityReservation }

func (s *Simulator) createReservation(in *createReservationInput) (*createReservationOutput, error) {
	if in.EndDateType != "" && (in.EndDateType == "unlimited") != in.EndDate.IsZero() {
		return nil, invalidCombination.errorf("A reservation has an end date if, and only if, it is limited.")
	}
	given, err := tagsForNew(reservationKind, in.TagSpecifications)
	if err != nil {
		return nil, err
	}
	seed := Reservation{
		InstanceType: in.InstanceType, Zone: in.AvailabilityZone, Count: in.InstanceCount,
		Open: in.InstanceMatchCriteria != "targeted", End: in.EndDate, Tags: given,
	}
	if err := s.addReservation(&seed); err != nil {
		return nil, err
	}
	return &createReservationOutput{s.reservations[seed.ID]}, nil
}

type reservationInput struct {
	CapacityReservationID string `required:"true"`
}

var wrongReservationState = badRequest("IncorrectCapacityReservationState")

func (s *Simulator) cancelReservation(in *reservationInput) (*acknowledgement, error) {
	r, err := find(reservationKind, s.reservations, in.CapacityReservationID)
	switch {
	case err != nil:
		return nil, err
	case r.lending():
		return nil, wrongReservationState.errorf("The capacity reservation %s has an active interruptible capacity allocation.", r.CapacityReservationID)
	case r.InterruptionInfo != nil && r.State == active:
		return nil, wrongReservationState.errorf("An interruptible capacity reservation ends when its source reclaims all of it.")
	}
	s.endReservation(r, cancelled)
	return acknowledged, nil
}
