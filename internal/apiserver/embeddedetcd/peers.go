package embeddedetcd

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/etcd/server/v3/etcdserver/api/rafthttp"
)

// Beside etcd's own paths, the peer port has these two. Neither carries a stored object.
const (
	reportPath = "/scalebridge/report"
	admitPath  = "/scalebridge/admit"
)

const (
	// quorumTimeout is how long a member looks for a quorum before it reports none.
	quorumTimeout = time.Second
	reportTimeout = 2 * quorumTimeout
	// changeTimeout is short, since raft drops a change of members that meets another without a word.
	changeTimeout = 4 * time.Second
)

// A report is what a server tells the others of itself. It has one before its etcd starts.
type report struct {
	Name       string `json:"name"`
	HasStore   bool   `json:"hasStore"`
	Generation int64  `json:"generation"`
	// Quorum says that it serves, and that most voters have just confirmed Seats.
	Quorum bool   `json:"quorum"`
	Seats  []seat `json:"seats"`
	// ServingSince is in microseconds.
	ServingSince  int64 `json:"servingSince"`
	Defragmenting bool  `json:"defragmenting"`
	// Heard is how far the member that asks had come when it last asked while it served.
	Heard progress `json:"heard"`
}

// progress is a place in the raft log.
type progress struct {
	Generation int64  `json:"generation"`
	Index      uint64 `json:"index"`
}

// An inquiry asks for a report.
type inquiry struct {
	Name string `json:"name"`
	// Progress is zero unless the asker serves.
	Progress progress `json:"progress"`
}

// A seat is a member as raft knows it. A server that has lost its directory needs a new one, since
// it has forgotten what it has promised from the old.
type seat struct {
	ID  types.ID `json:"id"`
	URL string   `json:"url"`
}

// An application asks for a learner's seat.
type application struct {
	Name       string `json:"name"`
	URL        string `json:"url"`
	Generation int64  `json:"generation"`
	// Replaces is the applicant's old seat. So a request that arrives late cannot take a newer one away.
	Replaces types.ID `json:"replaces"`
}

// seatAt returns zero if there is none.
func seatAt(seats []seat, url string) types.ID {
	if i := slices.IndexFunc(seats, func(s seat) bool { return s.URL == url }); i >= 0 {
		return seats[i].ID
	}
	return 0
}

func seatsOf(members []*membership.Member) (seats []seat) {
	for _, member := range members {
		seats = append(seats, seat{ID: member.ID, URL: member.PeerURLs[0]})
	}
	return seats
}

// listen serves the peer port until the server that it returns is closed.
func (p *peer) listen() (*http.Server, error) {
	address := net.JoinHostPort(p.BindAddress.String(), p.self.URL.Port())
	// The timeouts free raft's streams from a member that hangs.
	listener, err := transport.NewListenerWithOpts(address, "http", transport.WithTimeout(rafthttp.ConnReadTimeout, rafthttp.ConnWriteTimeout))
	if err != nil {
		return nil, fmt.Errorf("listening for the other members: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("POST "+reportPath, serveJSON(p.answer))
	mux.Handle("POST "+admitPath, serveJSON(p.admit))
	mux.HandleFunc("/", p.serveEtcd)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: rafthttp.ConnReadTimeout, ErrorLog: log.New(io.Discard, "", 0)}
	config := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return p.tlsConfig() }}
	go func() { _ = server.Serve(tls.NewListener(listener, config)) }()
	return server, nil
}

// tlsConfig is for one connection, in either direction.
func (p *peer) tlsConfig() (*tls.Config, error) {
	certificate, err := tls.X509KeyPair(p.Credentials.CurrentCertKeyContent())
	if err != nil {
		return nil, err
	}
	cas := x509.NewCertPool()
	cas.AppendCertsFromPEM(p.Credentials.CurrentCABundleContent())
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{certificate}, SessionTicketsDisabled: true,
		RootCAs: cas, ServerName: PeerHost,
		ClientCAs: cas, ClientAuth: tls.RequireAndVerifyClientCert,
	}, nil
}

func (p *peer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	config, err := p.tlsConfig()
	if err != nil {
		return nil, err
	}
	return (&tls.Dialer{NetDialer: &net.Dialer{Timeout: reportTimeout}, Config: config}).DialContext(ctx, network, address)
}

func (p *peer) serveEtcd(w http.ResponseWriter, r *http.Request) {
	running := p.running.Load()
	if running == nil || running.alone.Load() {
		http.Error(w, "this server is in no cluster yet", http.StatusServiceUnavailable)
		return
	}
	// A joining etcd looks up its seat here, and a member that lags would give it the old one.
	if r.URL.Path == "/members" {
		if _, err := confirmedSeats(r.Context(), running.server); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
	}
	running.handler.ServeHTTP(w, r)
}

func confirmedSeats(ctx context.Context, server *etcdserver.EtcdServer) ([]seat, error) {
	ctx, cancel := context.WithTimeout(ctx, quorumTimeout)
	defer cancel()
	members, err := server.MemberList(ctx, &etcdserverpb.MemberListRequest{Linearizable: true})
	return seatsOf(members), err
}

func (p *peer) report(ctx context.Context) report {
	// What cannot be read may be the store.
	own, err := readStanding(p.dir)
	r := report{Name: p.Name, HasStore: own.hasStore() || err != nil, ServingSince: p.servingSince.Load(), Defragmenting: p.defragmenting.Load()}
	if own.wasMember() {
		r.Generation = own.Generation
	}
	if running := p.running.Load(); running != nil && r.ServingSince != 0 {
		r.Seats, err = confirmedSeats(ctx, running.server)
		r.Quorum = err == nil
	}
	return r
}

func (p *peer) answer(ctx context.Context, i inquiry) (report, error) {
	r := p.report(ctx)
	p.hearing.Lock()
	defer p.hearing.Unlock()
	if _, known := p.member(i.Name); known && i.Progress != (progress{}) {
		p.heard[i.Name] = i.Progress
	}
	r.Heard = p.heard[i.Name]
	return r, nil
}

func serveJSON[Question, Answer any](serve func(context.Context, Question) (Answer, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var question Question
		if err := json.NewDecoder(io.LimitReader(r.Body, 4096)).Decode(&question); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else if answer, err := serve(r.Context(), question); err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
		} else {
			_ = json.NewEncoder(w).Encode(answer)
		}
	}
}

// admit needs none of etcd's checks of health: the seat that it removes is one whose holder is gone
// by its own word, and a learner counts for no quorum.
func (p *peer) admit(ctx context.Context, a application) ([]seat, error) {
	applicant, known := p.member(a.Name)
	if !known || applicant.URL.String() != a.URL || a.Name == p.Name {
		return nil, fmt.Errorf("%s knows no other member %s=%s; give every server the same --etcd-members, and its own --etcd-name", p.Name, a.Name, a.URL)
	}
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	p.admitting.Lock()
	defer p.admitting.Unlock()
	running, own := p.running.Load(), p.report(ctx)
	if running == nil || !own.Quorum || own.Generation != a.Generation {
		return nil, errors.New("it does not serve that store now")
	}
	if running.alone.Load() {
		standing, err := readStanding(p.dir)
		if err != nil {
			return nil, err
		}
		standing.Phase = joined
		if err := standing.write(p.dir); err != nil {
			return nil, err
		}
		running.alone.Store(false)
	}
	if old := seatAt(own.Seats, a.URL); old != a.Replaces {
		return nil, errors.New("the members have changed")
	} else if old != 0 {
		if _, err := running.server.RemoveMember(ctx, uint64(old)); err != nil {
			return nil, fmt.Errorf("removing the old member: %w", err)
		}
	}
	members, err := running.server.AddMember(ctx, *membership.NewMemberAsLearner("", types.URLs{applicant.URL}, rand.Text(), nil))
	return seatsOf(members), err
}

// survey asks all the others at once.
func (p *peer) survey(ctx context.Context) (reports []report, silent []string) {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	answers, errs := make([]report, len(p.Members)), make([]error, len(p.Members))
	question := inquiry{Name: p.Name}
	if running := p.running.Load(); running != nil && p.servingSince.Load() != 0 {
		question.Progress = progress{running.generation, running.server.AppliedIndex()}
	}
	var asking sync.WaitGroup
	for i, member := range p.Members {
		if member != p.self {
			asking.Go(func() { errs[i] = p.call(ctx, member, reportPath, question, &answers[i]) })
		}
	}
	asking.Wait()
	for i, member := range p.Members {
		switch {
		case member == p.self:
		case errs[i] != nil:
			silent = append(silent, fmt.Sprintf("%s (%v)", member.Name, errs[i]))
		case answers[i].Name != member.Name:
			silent = append(silent, fmt.Sprintf("%s (%s answers at its URL)", member.Name, answers[i].Name))
		default:
			reports = append(reports, answers[i])
		}
	}
	return reports, silent
}

// apply returns all seats, with the new one.
func (p *peer) apply(ctx context.Context, sponsor report) (seats []seat, _ error) {
	url := p.self.URL.String()
	ctx, cancel := context.WithTimeout(ctx, changeTimeout+reportTimeout)
	defer cancel()
	member, _ := p.member(sponsor.Name)
	question := application{Name: p.Name, URL: url, Generation: sponsor.Generation, Replaces: seatAt(sponsor.Seats, url)}
	if err := p.call(ctx, member, admitPath, question, &seats); err != nil {
		return nil, fmt.Errorf("joining through %s: %w", sponsor.Name, err)
	}
	return seats, nil
}

func (p *peer) call(ctx context.Context, member Member, path string, question, answer any) error {
	body, err := json.Marshal(question)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, member.URL.String()+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := p.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return errors.New(string(bytes.TrimSpace(content)))
	}
	return json.Unmarshal(content, answer)
}
