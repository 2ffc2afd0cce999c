package process

import (
	"net"
	"net/netip"
)

// ListenLoopback listens on a free port that only this machine can reach.
func ListenLoopback() (net.Listener, error) {
	return net.Listen("tcp", "127.0.0.1:0")
}

// FreeAddresses returns distinct loopback addresses for programs that must be told where to listen.
func FreeAddresses(count int) ([]netip.AddrPort, error) {
	addresses := make([]netip.AddrPort, count)
	for i := range addresses {
		listener, err := ListenLoopback()
		if err != nil {
			return nil, err
		}
		defer listener.Close() // held until all are chosen, so that none repeats
		if addresses[i], err = netip.ParseAddrPort(listener.Addr().String()); err != nil {
			return nil, err
		}
	}
	return addresses, nil
}
