package sandbox

import "context"

// RestartAPIServer kills the API server, and returns once a new one is ready.
func (s *Sandbox) RestartAPIServer(ctx context.Context) error { return s.plane.RestartAPIServer(ctx) }
