package controlplane

import (
	"context"
	"errors"
	"slices"
)

// RestartAPIServer kills the API server, starts it again on the same address and data, and waits until it is ready.
// Every watch breaks, and the changes from before are no longer there to be replayed.
func (c *ControlPlane) RestartAPIServer(ctx context.Context) error {
	c.mu.Lock()
	i := slices.IndexFunc(c.servers, func(s *server) bool { return s.name == apiServer && !s.retired.Load() })
	servers := c.servers
	c.mu.Unlock()
	if i < 0 {
		return errors.New("the API server is being restarted already")
	}
	old := servers[i]
	old.retired.Store(true)
	old.Kill()
	return c.runAPIServer(ctx, old.flags)
}
