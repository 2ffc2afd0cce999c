package awssim

import (
	"bytes"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// controlPrefix starts the paths on which a Remote reaches the simulator.
const controlPrefix = "/sandbox/"

type nothing struct{}

func (s *Simulator) controlHandler() http.Handler {
	mux := http.NewServeMux()
	serveControl(mux, "inject", s.Inject)
	serveControl(mux, "seed", s.Seed)
	serveControl(mux, "faults", func(nothing) ([]Fault, error) { return s.Faults(), nil })
	serveControl(mux, "instances", func(nothing) ([]Instance, error) { return s.Instances(), nil })
	serveControl(mux, "calls", func(nothing) ([]CallCount, error) { return s.Calls(), nil })
	serveControl(mux, "clear", func(nothing) (nothing, error) {
		s.ClearFaults()
		return nothing{}, nil
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := s.opts.ControlToken
		if token == "" || subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			http.Error(w, "the token is not this sandbox's", http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func serveControl[In, Out any](mux *http.ServeMux, name string, handle func(In) (Out, error)) {
	mux.HandleFunc("POST "+controlPrefix+name, func(w http.ResponseWriter, r *http.Request) {
		var in In
		var out Out
		body, err := io.ReadAll(r.Body)
		if err == nil {
			err = decodeJSON(body, &in)
		}
		if err == nil {
			out, err = handle(in)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(mustJSON(out)) // A client that has left needs no reply.
	})
}

// A Remote does what the methods of the same names do to a Simulator in another process.
type Remote struct{ endpoint, token string }

// NewRemote takes the simulator's URL and its Options.ControlToken.
func NewRemote(endpoint, token string) *Remote {
	return &Remote{strings.TrimSuffix(endpoint, "/"), token}
}

// Inject is Simulator.Inject.
func (r *Remote) Inject(ctx context.Context, f Fault) ([]string, error) {
	return callControl[[]string](ctx, r, "inject", f)
}

// Seed is Simulator.Seed.
func (r *Remote) Seed(ctx context.Context, resources Resources) (Resources, error) {
	return callControl[Resources](ctx, r, "seed", resources)
}

// Faults is Simulator.Faults.
func (r *Remote) Faults(ctx context.Context) ([]Fault, error) {
	return callControl[[]Fault](ctx, r, "faults", nothing{})
}

// Instances is Simulator.Instances, less each instance's Info and UserData.
func (r *Remote) Instances(ctx context.Context) ([]Instance, error) {
	return callControl[[]Instance](ctx, r, "instances", nothing{})
}

// Calls is Simulator.Calls.
func (r *Remote) Calls(ctx context.Context) ([]CallCount, error) {
	return callControl[[]CallCount](ctx, r, "calls", nothing{})
}

// ClearFaults is Simulator.ClearFaults.
func (r *Remote) ClearFaults(ctx context.Context) error {
	_, err := callControl[nothing](ctx, r, "clear", nothing{})
	return err
}

func callControl[Out, In any](ctx context.Context, r *Remote, name string, in In) (out Out, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.endpoint+controlPrefix+name, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	request.Header.Set("Authorization", "Bearer "+r.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return out, fmt.Errorf("reaching the AWS simulator: %w", err)
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return out, fmt.Errorf("reading the AWS simulator's reply: %w", err)
	}
	if response.StatusCode != http.StatusOK {
		return out, errors.New(strings.TrimSpace(string(body)))
	}
	return out, json.Unmarshal(body, &out)
}
