package tap

import (
	"net/http"
	"time"
)

// An Effect decides what becomes of a request.
type Effect func(*Exchange)

// Drop breaks the connection before the server has the request.
func Drop(*Exchange) { panic(http.ErrAbortHandler) } // net/http's way to do so

// LoseReply breaks the connection once the server has carried the request out.
func LoseReply(e *Exchange) {
	e.Deliver()
	Drop(e)
}

// TimeOut says that the server gave up on a request that it has in fact carried out.
func TimeOut(e *Exchange) {
	e.Deliver()
	Refuse(http.StatusGatewayTimeout)(e)
}

// Refuse answers in the server's place.
func Refuse(status int) Effect {
	return func(e *Exchange) {
		if status == http.StatusTooManyRequests {
			e.w.Header().Set("Retry-After", "1")
		}
		http.Error(e.w, "an injected fault", status)
	}
}

// Delay holds a request up.
func Delay(duration time.Duration) Effect {
	return func(e *Exchange) {
		time.Sleep(duration)
		e.Pass()
	}
}

// lag is a time in which the watches of one resource deliver nothing.
type lag struct {
	kind   string
	until  time.Time
	struck bool
}

// Lag holds back the events of all watches of a resource, unless they lag already. They arrive late, and in order.
func (t *Tap) Lag(kind, resource string, duration time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	step := "watch " + resource
	if current := t.lags[step]; current == nil || time.Now().After(current.until) {
		t.lags[step] = &lag{kind: kind, until: time.Now().Add(duration)}
	}
}

func (t *Tap) holdBack(request Request) {
	t.mu.Lock()
	l := t.lags[request.Step]
	if l == nil || time.Now().After(l.until) {
		t.mu.Unlock()
		return
	}
	first := !l.struck
	l.struck = true
	t.mu.Unlock()
	if first {
		t.hooks.Struck(l.kind, request)
	}
	time.Sleep(time.Until(l.until))
}
