package engine

import "slices"

// The exact search takes time exponential in the number of pods, so both are bounded.
const (
	maxSearchedPods = 8
	searchEffort    = 400_000
)

// search tries every way to give a few pods a node. It settles first where all
// of them go, and then asks for an order that admits them, so it finds plans in
// which one pod's node opens or closes a domain for another. It knows no
// preferences, and of price only what each node costs.
type search struct {
	*attempt
	// views are all that some required rule looks through, and sites are their cells.
	views []*view
	sites []*site
	// seats are the snapshot's nodes that could take a pod, and then the planned ones.
	seats  []seat
	seated []step
	// want is how many pods a plan has to place, and work how many steps are left.
	want, work int
}

type seat struct {
	*site
	host *host
	// node is absent for a planned node.
	node int32
}

// searchBeyond returns the attempt that places the most pods, or nil if it finds none that places more than so many.
func (p *problem) searchBeyond(placed int) (best *attempt) {
	for work := searchEffort; ; {
		s := &search{attempt: p.newAttempt(), want: placed + 1, work: work}
		s.assign(p.snapshot.Pending)
		pods := s.placeablePods()
		if len(pods) < s.want || len(pods) > maxSearchedPods {
			return best
		}
		if s.survey(pods); !s.seatAll(pods, 0, 0) {
			return best
		}
		best, placed, work = s.attempt, len(s.seated), s.work
	}
}

// placeablePods gives up every preference, and lists a job once for each pod that has somewhere to go.
func (s *search) placeablePods() (pods []*job) {
	for _, j := range s.jobs {
		for s.loosenJob(j) {
			continue
		}
		if len(pods) <= maxSearchedPods && s.hasAPlace(j.stance) {
			pods = append(pods, slices.Repeat([]*job{j}, min(j.left, maxSearchedPods+1))...)
		}
	}
	return pods
}

// seatAll reports whether it could seat enough of the pods, and if not leaves
// all as it was. Replicas are interchangeable, so each starts at the seat and
// the site of the one before.
func (s *search) seatAll(pods []*job, firstSeat, firstSite int) bool {
	if s.work <= 0 || len(s.seated)+len(pods) < s.want {
		return false
	}
	if len(pods) == 0 {
		return s.admitsInEveryOutcome(s.seats[len(s.seats)-len(s.planned):]) && s.buy(s.planned)
	}
	for at := firstSeat; at < len(s.seats); at++ {
		if s.seatAt(pods, at, firstSite) {
			return true
		}
	}
	for at := firstSite; at < len(s.sites); at++ {
		if part := s.sites[at].partOf[pods[0]]; part == nil || s.bestFit(part.offers, pods[0].need) == nil {
			continue
		}
		h := s.newHost()
		h.set = s.sites[at].offers
		s.seats, s.planned = append(s.seats, seat{s.sites[at], h, absent}), append(s.planned, h)
		s.populate(s.sites[at], 1)
		if s.seatAt(pods, len(s.seats)-1, at) {
			return true
		}
		s.populate(s.sites[at], -1)
		s.seats, s.planned = s.seats[:len(s.seats)-1], s.planned[:len(s.planned)-1]
	}
	return s.seatAll(pods[pods[0].left:], 0, 0)
}

// seatAt puts the first pod on a seat, and goes on to the others.
func (s *search) seatAt(pods []*job, at, firstSite int) bool {
	s.work--
	j, h, node := pods[0], s.seats[at].host, s.seats[at].node
	part := s.seats[at].partOf[j]
	if part == nil || node != absent && (!part.hasNode(node) || !j.need.fitsIn(h.free)) || s.repelled(j.stance, part, h) {
		return false
	}
	set, seated := h.set, step{stance: j.stance, cell: part, host: h}
	if node == absent {
		h.set = s.intersect(set, part.offers)
	}
	s.count(seated, 1)
	s.seated = append(s.seated, seated)
	if j.left--; j.left == 0 {
		at, firstSite = 0, 0
	}
	if (node != absent || s.affordable()) && s.seatAll(pods[1:], at, firstSite) {
		return true
	}
	j.left++
	s.seated, h.set = s.seated[:len(s.seated)-1], set
	s.count(seated, -1)
	return false
}

func (s *search) count(seated step, pods int) {
	s.mark(seated.task, seated.cell, pods)
	s.house(seated.host, seated.task, pods)
}

// repelled tests the rules that no order can get round: anti-affinities and host ports.
func (s *search) repelled(pod *stance, c *cell, h *host) bool {
	return slices.ContainsFunc(pod.caps, func(r rule) bool { return r.kind == RuleAntiAffinity && h.counts[r.counter.id] > 0 }) ||
		slices.ContainsFunc(pod.domainRules, func(r rule) bool { return r.kind == RuleAntiAffinity && !s.within(&r, c, 0, 0) })
}

// admitsInSomeOrder works backwards: it looks for a pod that could have come last among a subset of the seated ones.
func (s *search) admitsInSomeOrder(subset int, refused bitset) bool {
	if subset == 0 || refused.has(subset) {
		return subset == 0
	}
	for i, last := range s.seated {
		if subset&(1<<i) == 0 {
			continue
		}
		s.work--
		s.count(last, -1)
		admitted := s.admitsInto(last.stance, last.cell) && s.welcomes(last.stance, last.host.counts, 1) > 0 &&
			s.admitsInSomeOrder(subset&^(1<<i), refused)
		if s.count(last, 1); admitted {
			return true
		}
	}
	refused.set(subset)
	return false
}

// affordable reports whether the planned nodes could all be bought.
func (s *search) affordable() bool {
	if !s.buy(s.planned) {
		return false
	}
	for _, h := range s.planned {
		s.stock.take(h.purchase, -1)
	}
	return true
}

// buy finds an offer for every host within the stock, or else takes nothing out of it.
func (s *search) buy(hosts []*host) bool {
	if len(hosts) == 0 {
		return true
	}
	h := hosts[0]
	for _, o := range s.frontier(h.set) {
		if !h.load.fitsIn(o.room) || s.work <= 0 {
			continue
		}
		pool := o.template.pool
		if s.work--; pool.minValues != nil {
			// Counting values goes through the template's offers.
			s.work -= (o.template.end - o.template.start) / 4
		}
		p, allowed, diverse := s.quote(s.stock, o, h.set, h.load)
		if !allowed || !diverse && !s.relaxMinValues {
			continue
		}
		h.purchase = p
		if s.stock.take(p, 1); s.buy(hosts[1:]) {
			return true
		}
		if s.stock.take(p, -1); len(pool.limited) == 0 && o.grade != gradeReserved {
			// This offer took nothing from the other hosts, so no other can leave them more.
			break
		}
	}
	return false
}
