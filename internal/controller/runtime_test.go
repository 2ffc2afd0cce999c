package controller

import "testing"

func TestThreadsFollowTheCPURequest(t *testing.T) {
	for millicores, want := range map[int64]int{-1: 4, 0: 4, 1000: 4, 4001: 5, 16000: 16} {
		if got := threadsFor(millicores); got != want {
			t.Errorf("%dm gives %d threads, want %d", millicores, got, want)
		}
	}
}

func TestALargeHeapGetsLessRoomForGarbage(t *testing.T) {
	for mebibytes, want := range map[int64]int{0: 100, 48: 100, 96: 50, 600: 35} {
		if got := gcPercentFor(mebibytes << 20); got != want {
			t.Errorf("%d MiB may grow by %d%%, want %d%%", mebibytes, got, want)
		}
	}
}
