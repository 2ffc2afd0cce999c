package awssim

import "context"

// Instances lists the instances that are not terminated, oldest first.
func (s *Simulator) Instances() []Instance {
	s.lock()
	defer s.unlock()
	return s.snapshots()
}

func (s *Simulator) snapshots() []Instance {
	snapshots := []Instance{}
	for _, inst := range s.instancesWhere(func(inst *instance) bool { return inst.state() != Terminated }) {
		snapshots = append(snapshots, inst.export())
	}
	return snapshots
}

// A watcher has a backlog of its own, so that a slow one holds nobody up.
type watcher struct {
	backlog []Instance
	wake    chan struct{}
}

// Watch sends what Instances would list, and then an instance each time that it
// is launched, changes state or crashes. Nothing is dropped or reordered. The
// channel closes when the context ends or the simulator is closed.
func (s *Simulator) Watch(ctx context.Context) <-chan Instance {
	s.lock()
	defer s.unlock()
	w := &watcher{backlog: s.snapshots(), wake: make(chan struct{}, 1)}
	s.watchers[w] = true
	changes := make(chan Instance)
	s.workers.Go(func() {
		defer close(changes)
		s.feed(ctx, w, changes)
		s.lock()
		defer s.unlock()
		delete(s.watchers, w)
	})
	return changes
}

func (s *Simulator) feed(ctx context.Context, w *watcher, changes chan<- Instance) {
	var backlog []Instance
	for {
		if len(backlog) == 0 {
			s.lock()
			backlog, w.backlog = w.backlog, nil
			s.unlock()
		}
		// Exactly one of the two is set, since a nil channel is never ready.
		wake, send := w.wake, changes
		var next Instance
		if len(backlog) > 0 {
			wake, next = nil, backlog[0]
		} else {
			send = nil
		}
		select {
		case send <- next:
			backlog = backlog[1:]
		case <-wake:
		case <-ctx.Done():
			return
		case <-s.closed:
			return
		}
	}
}

func (s *Simulator) notifyWatchers(inst *instance) {
	for w := range s.watchers {
		w.backlog = append(w.backlog, inst.export())
		signal(w.wake)
	}
}
