package postgres

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"loader/internal/pglogon"
	"loader/operators"
)

// link is one operator's way to one database, and its open connections.
type link struct {
	config   *pglogon.Logon
	where    string // for messages
	schema   string // WorkingDatabase
	zone     string // from TimeZoneSessInfo
	timeouts timeouts
	// waiting, if set, hears whose lock a connection waits for.
	waiting func(holder string)

	mu        sync.Mutex
	conns     map[*conn]bool
	holder    string
	stopWatch func()
}

func newLink(logon Logon, limits timeouts, application string) (*link, error) {
	config, err := logon.config()
	if err != nil {
		return nil, err
	}
	schema, err := logon.schema()
	if err != nil {
		return nil, err
	}
	probe := max(limits.silence/4, time.Second)
	config.Application, config.Timeout = application, limits.silence
	config.KeepAlive = net.KeepAliveConfig{Idle: probe, Interval: probe, Count: 4}
	return &link{config: config, where: config.Where(), schema: schema, timeouts: limits, conns: map[*conn]bool{}}, nil
}

func linkOf(config operators.Config, run operators.Run) (*link, error) {
	l, err := newLink(logonOf(config), timeoutsOf(config), cmp.Or(config.Text("QueryBandSessInfo"), "loader "+run.Job))
	if err != nil {
		return nil, err
	}
	if config.Bool("DataEncryption") && !l.config.RequireTLS() {
		return nil, operators.Refuse("DataEncryption is on, and sslmode is disable; change one of them")
	}
	l.zone, err = sessionZone(config.Text("TimeZoneSessInfo"))
	return l, err
}

// dial makes a connection that the watch does not know of.
func (l *link) dial(ctx context.Context) (*conn, error) {
	c := &conn{link: l}
	var err error
	c.pg, err = l.config.Connect(ctx, func(socket net.Conn) net.Conn {
		if c.pg == nil { // a later one carries a request to cancel
			c.socket = socket
		}
		return clockedConn{socket, &c.heard}
	})
	if err != nil {
		return nil, l.classifyConnect(ctx, err)
	}
	return c, nil
}

func (l *link) connect(ctx context.Context) (*conn, error) {
	c, err := l.dial(ctx)
	// A connection that was just closed may still count against a limit.
	for try := 0; try < 3 && sqlState(err) == codeTooManySessions; try++ {
		time.Sleep(30 * time.Millisecond)
		c, err = l.dial(ctx)
	}
	if err != nil {
		return nil, err
	}
	c.pid.Store(c.pg.PID())
	l.adopt(c)
	var pid uint32
	if err := c.scan(ctx, &pid, q("SELECT pg_backend_pid()")); err != nil {
		c.close()
		// A pooler logs us on by itself, and only now looks for the server.
		if sqlState(err) == codePooler {
			err = l.classifyConnect(ctx, fmt.Errorf("cannot connect to %s as %s: %w", l.where, l.config.User, err))
		}
		return nil, err
	}
	if c.pooled = pid != c.pg.PID(); c.pooled {
		c.pid.Store(0)
	}
	return c, nil
}

// connectOnce is for commands that look at a database outside any job.
func connectOnce(ctx context.Context, logon Logon) (*conn, error) {
	link, err := newLink(logon, timeouts{silence: time.Minute}, "loader")
	if err != nil {
		return nil, err
	}
	return link.connect(ctx)
}

// clockedConn notes when bytes move.
type clockedConn struct {
	net.Conn
	heard *atomic.Int64
}

func (c clockedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.heard.Store(time.Now().UnixNano())
	return n, err
}

func (c clockedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.heard.Store(time.Now().UnixNano())
	return n, err
}
