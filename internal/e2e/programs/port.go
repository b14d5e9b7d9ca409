package programs

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
)

// Ports come from below those that the system gives to connections, which could take one before its program listens.
const firstPort, ports = 10_000, 22_000

var (
	portOffset = rand.IntN(ports) // apart from the suites that run beside this one
	portsGiven atomic.Int32
)

// FreePort returns a loopback port for a program that must be told where to listen.
func FreePort() string {
	for range ports {
		port := strconv.Itoa(firstPort + (portOffset+int(portsGiven.Add(1)))%ports)
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil && listener.Close() == nil {
			return port
		}
	}
	panic("no loopback port is free")
}
