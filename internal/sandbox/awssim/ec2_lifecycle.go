package awssim

import "time"

// terminatedRetention is how long a terminated instance stays listed.
const terminatedRetention = time.Hour

// AtOnce, as a delay of an instance's state, ends it within the call that began it. A delay of zero ends it just after.
const AtOnce time.Duration = -1

func (s *Simulator) setState(inst *instance, state State) {
	inst.InstanceState = instanceState{stateCodes[state], state}
	s.notifyWatchers(inst)
	s.announce("EC2 Instance State-change Notification", inst, map[string]string{"state": string(state)})
}

// pass puts an instance in a passing state and, after the delay, calls next,
// unless something else has happened to the instance by then.
func (s *Simulator) pass(inst *instance, state State, delay time.Duration, next func()) {
	s.setState(inst, state)
	if delay == AtOnce {
		next()
		return
	}
	s.after(delay, func() {
		if inst.state() == state {
			next()
		}
	})
}

func (s *Simulator) boot(inst *instance) {
	s.pass(inst, Pending, s.opts.Delays.Pending, func() { s.setState(inst, Running) })
}

func (s *Simulator) shutdownDelay(inst *instance) time.Duration {
	if inst.crashed.IsZero() {
		return s.opts.Delays.Shutdown
	}
	return s.opts.Delays.CrashedShutdown
}

func (s *Simulator) stop(inst *instance) {
	if inst.state() != Running {
		return
	}
	s.pass(inst, Stopping, s.shutdownDelay(inst), func() {
		inst.IPAddress = ""
		s.leaveReservation(inst)
		s.setState(inst, Stopped)
	})
}

func (s *Simulator) terminate(inst *instance) {
	if inst.state() == ShuttingDown || inst.state() == Terminated {
		return
	}
	s.pass(inst, ShuttingDown, s.shutdownDelay(inst), func() {
		s.setState(inst, Terminated)
		s.releaseResources(inst)
		s.after(terminatedRetention, func() { s.forget(inst) })
	})
}

// releaseResources leaves of an instance what EC2 still says about a terminated one.
func (s *Simulator) releaseResources(inst *instance) {
	for _, run := range inst.addresses {
		inst.subnet.free(run.offset, run.count)
	}
	for _, eni := range inst.NetworkInterfaceSet {
		delete(s.interfaces, eni.NetworkInterfaceID)
	}
	if request := s.spotRequests[inst.SpotInstanceRequestID]; request != nil {
		request.State = "closed"
	}
	s.detachVolumes(inst)
	s.leaveReservation(inst)
	inst.addresses, inst.NetworkInterfaceSet, inst.GroupSet, inst.IamInstanceProfile = nil, nil, nil, nil
	inst.VPCID, inst.SubnetID, inst.PrivateDNSName, inst.PrivateIPAddress, inst.IPAddress, inst.IPv6Address = "", "", "", "", "", ""
}

func (s *Simulator) forget(inst *instance) {
	delete(s.instances, inst.InstanceID)
	delete(s.spotRequests, inst.SpotInstanceRequestID)
}

type changeStateInput struct {
	IDs []string `required:"true" wire:"InstanceId"`
	// Force makes no difference to machines that have no file systems to flush.
	Force bool
}

type stateChange struct {
	InstanceID                  string
	CurrentState, PreviousState instanceState
}

type changeStateOutput struct{ InstancesSet []stateChange }

// changeState changes all the instances or, if one cannot be, none.
func (s *Simulator) changeState(c *call, ids []string, check func(*instance) error, change func(*instance)) (*changeStateOutput, error) {
	if len(ids) > maxIDsPerCall {
		return nil, invalidValue.errorf("At most %d instances can be named in one call.", maxIDsPerCall)
	}
	found, err := findAll(instanceKind, s.visibleInstances(ids...), ids)
	if err != nil {
		return nil, err
	}
	var accesses []access
	for _, id := range ids {
		if err := check(found[id]); err != nil {
			return nil, err
		}
		accesses = append(accesses, access{resource: ec2ARN(instanceKind.resourceType, id), resourceTags: found[id].Tags})
	}
	if err := s.permit(c, accesses...); err != nil {
		return nil, err
	}
	if err := s.drawInstances(c, len(found)); err != nil {
		return nil, err
	}
	out := &changeStateOutput{}
	for _, id := range ids {
		previous := found[id].InstanceState
		change(found[id])
		out.InstancesSet = append(out.InstancesSet, stateChange{id, found[id].InstanceState, previous})
	}
	return out, nil
}

func (s *Simulator) terminateInstances(c *call, in *changeStateInput) (*changeStateOutput, error) {
	return s.changeState(c, in.IDs, func(*instance) error { return nil }, s.terminate)
}

func (s *Simulator) stopInstances(c *call, in *changeStateInput) (*changeStateOutput, error) {
	return s.changeState(c, in.IDs, checkStoppable, s.stop)
}

func checkStoppable(inst *instance) error {
	switch state := inst.state(); {
	case inst.InstanceLifecycle == Spot:
		return badRequest("UnsupportedOperation").
			errorf("You can't stop the Spot Instance '%s' because it is associated with a one-time Spot Instance request.", inst.InstanceID)
	case state != Running && state != Stopping && state != Stopped:
		return badRequest("IncorrectInstanceState").errorf("The instance '%s' is not in a state from which it can be stopped.", inst.InstanceID)
	default:
		return nil
	}
}
