package cluster

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// relayHost is a second loopback address. A member listens on its URL's port, so its relay needs another host.
const relayHost = "127.0.0.2"

// configureMembers gives each of the Servers what a StatefulSet would: a name, an address and a volume.
// They reach each other through relays, which Isolate cuts.
func (c *Cluster) configureMembers() error {
	var members []string
	for i, s := range c.Servers {
		port, err := FreePort()
		if err != nil {
			return err
		}
		relay, err := net.Listen("tcp", net.JoinHostPort(relayHost, strconv.Itoa(port)))
		if err != nil {
			return err
		}
		context.AfterFunc(c.lifetime, func() { _ = relay.Close() })
		go func() {
			for conn, err := relay.Accept(); err == nil; conn, err = relay.Accept() {
				go c.relay(conn, s, port)
			}
		}()
		name := fmt.Sprintf("scalebridge-%d", i)
		members = append(members, name+"=https://"+relay.Addr().String())
		s.Args = append(s.Args, "--etcd-name="+name, "--data-dir="+c.path("volumes", "data-"+name, "etcd"))
	}
	for _, s := range c.Servers {
		s.Args = slices.DeleteFunc(s.Args, func(arg string) bool { return strings.HasPrefix(arg, "--etcd-members=") })
		s.Args = append(s.Args, "--etcd-members="+strings.Join(members, ","))
	}
	return nil
}

// Isolate holds back all that passes between a member and the others, until it is called with false.
// Clients and the host still reach it.
func (s *Server) Isolate(isolated bool) { s.isolated.Store(isolated) }

func (c *Cluster) relay(from net.Conn, to *Server, port int) {
	defer from.Close()
	onward, err := new(net.Dialer).DialContext(c.lifetime, "tcp", address(port))
	if err != nil {
		return
	}
	dialer := sync.OnceValue(func() *Server { return c.dialerOf(from) })
	isCut := func() bool {
		return slices.ContainsFunc(c.Servers, func(s *Server) bool { return s.isolated.Load() && (s == to || s == dialer()) })
	}
	pass := func(out, in net.Conn) {
		defer out.Close()
		for buffer := make([]byte, 32<<10); ; {
			n, readErr := in.Read(buffer)
			for isCut() && c.lifetime.Err() == nil {
				time.Sleep(50 * time.Millisecond)
			}
			if _, err := out.Write(buffer[:n]); err != nil || readErr != nil {
				return
			}
		}
	}
	go pass(onward, from)
	pass(from, onward)
}

// dialerOf asks Linux which of the Servers has the other end of a connection. It returns nil if that is closed.
func (c *Cluster) dialerOf(conn net.Conn) *Server {
	port := func(a net.Addr) string { return fmt.Sprintf(":%04X", a.(*net.TCPAddr).Port) }
	table, _ := os.ReadFile("/proc/net/tcp")
	for line := range strings.Lines(string(table)) {
		const local, remote, inode = 1, 2, 9
		columns := strings.Fields(line)
		if len(columns) <= inode || !strings.HasSuffix(columns[local], port(conn.RemoteAddr())) || !strings.HasSuffix(columns[remote], port(conn.LocalAddr())) {
			continue
		}
		for _, s := range c.Servers {
			files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", s.PID()))
			for _, file := range files {
				if target, _ := os.Readlink(file); target == "socket:["+columns[inode]+"]" {
					return s
				}
			}
		}
	}
	return nil
}
