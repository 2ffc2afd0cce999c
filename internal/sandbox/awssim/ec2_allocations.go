package awssim

import "slices"

// An allocation lends part of a source reservation out as a second,
// interruptible one. The source shrinks by as much as the other grows.
type allocation struct {
	InterruptibleCapacityReservationID string
	InstanceCount                      int
	TargetInstanceCount                int
	Status                             string
	InterruptionType                   string
}

type interruptionInfo struct {
	SourceCapacityReservationID string
	InterruptionType            string
}

func (r *capacityReservation) lending() bool {
	return r.InterruptibleCapacityAllocation != nil && r.InterruptibleCapacityAllocation.InstanceCount > 0
}

// settleAllocation moves as near to the target as running instances allow.
func (s *Simulator) settleAllocation(source, lent *capacityReservation) {
	a := source.InterruptibleCapacityAllocation
	size := max(a.TargetInstanceCount, lent.used)
	source.TotalInstanceCount += a.InstanceCount - size
	a.InstanceCount, lent.TotalInstanceCount = size, size
	switch {
	case size == 0:
		a.Status, lent.State = "canceled", cancelled
	case a.TargetInstanceCount == 0:
		a.Status = "canceling"
	case size > a.TargetInstanceCount:
		a.Status = "updating"
	default:
		a.Status = active
	}
	s.recount(source)
}

type allocationOutput struct {
	allocation
	SourceCapacityReservationID string
}

type createAllocationInput struct {
	reservationInput
	ClientToken       string
	InstanceCount     int                `required:"true"`
	TagSpecifications []tagSpecification `wire:"TagSpecification"`
}

func (r *capacityReservation) checkCanLend(more int) error {
	if more > r.AvailableInstanceCount {
		return invalidValue.errorf("The capacity reservation %s has only %d unused instances.", r.CapacityReservationID, r.AvailableInstanceCount)
	}
	return nil
}

func (s *Simulator) createAllocation(in *createAllocationInput) (*allocationOutput, error) {
	const interruptionType = "adhoc"
	source, err := find(reservationKind, s.reservations, in.CapacityReservationID)
	if err != nil {
		return nil, err
	}
	if source.lending() || source.market() != "" {
		return nil, wrongReservationState.errorf("The capacity reservation %s cannot have a new interruptible capacity allocation.", in.CapacityReservationID)
	}
	if err := source.checkCanLend(in.InstanceCount); err != nil {
		return nil, err
	}
	given, err := tagsForNew(reservationKind, in.TagSpecifications)
	if err != nil {
		return nil, err
	}
	seed := Reservation{InstanceType: source.InstanceType, Zone: source.AvailabilityZone, Count: in.InstanceCount, Interruptible: true, Tags: given}
	if err := s.addReservation(&seed); err != nil {
		return nil, err
	}
	lent := s.reservations[seed.ID]
	lent.InterruptionInfo = &interruptionInfo{source.CapacityReservationID, interruptionType}
	source.InterruptibleCapacityAllocation = &allocation{
		InterruptibleCapacityReservationID: seed.ID, TargetInstanceCount: in.InstanceCount, InterruptionType: interruptionType,
	}
	s.recount(lent)
	return &allocationOutput{*source.InterruptibleCapacityAllocation, source.CapacityReservationID}, nil
}

type updateAllocationInput struct {
	reservationInput
	TargetInstanceCount int `range:"0,100000" required:"true"`
}

// updateAllocation interrupts the newest instances that no longer fit.
func (s *Simulator) updateAllocation(in *updateAllocationInput) (*allocationOutput, error) {
	source, err := find(reservationKind, s.reservations, in.CapacityReservationID)
	if err != nil {
		return nil, err
	}
	if !source.lending() {
		return nil, wrongReservationState.
			errorf("The capacity reservation %s doesn't have an active interruptible capacity allocation.", in.CapacityReservationID)
	}
	a := source.InterruptibleCapacityAllocation
	if err := source.checkCanLend(in.TargetInstanceCount - a.InstanceCount); err != nil {
		return nil, err
	}
	a.TargetInstanceCount = in.TargetInstanceCount
	lent := s.reservations[a.InterruptibleCapacityReservationID]
	staying := slices.DeleteFunc(s.occupants(lent), func(inst *instance) bool { return inst.doomed || inst.state() == ShuttingDown })
	for _, inst := range staying[min(len(staying), a.TargetInstanceCount):] {
		s.interrupt(inst, reservationWarning)
	}
	s.recount(lent)
	return &allocationOutput{*a, source.CapacityReservationID}, nil
}
