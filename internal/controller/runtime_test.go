package controller

import "testing"

func TestThreadsFollowTheCPURequest(t *testing.T) {
	for millicores, want := range map[int64]int{-1: 4, 0: 4, 1000: 4, 4001: 5, 16000: 16} {
		if got := threadsFor(millicores); got != want {
			t.Errorf("%dm gives %d threads, want %d", millicores, got, want)
		}
	}
}
