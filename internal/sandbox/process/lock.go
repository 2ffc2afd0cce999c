package process

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
)

// ErrLocked means that another holder has the lock.
var ErrLocked = errors.New("locked by another process")

// TryLock takes an exclusive lock on a file, creating it if needed. The lock lasts until it is closed or this process
// ends, so it is never stale.
func TryLock(path string) (io.Closer, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, ErrLocked
		}
		return nil, fmt.Errorf("locking %s: %w", path, err)
	}
	return file, nil
}
