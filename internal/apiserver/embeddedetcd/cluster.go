package embeddedetcd

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Member is one of the servers that share a store.
type Member struct {
	Name string
	// URL is where the others reach it.
	URL url.URL
}

// Cluster says with whom a server shares its store.
type Cluster struct {
	// Members includes this server. Only the first ever makes a new store.
	Members []Member
	Name    string
	// BindAddress is where this server listens, at the port of its own URL.
	BindAddress net.IP

	Credentials Credentials
	Record      Record

	// heartbeat is raft's, and the unit of all other times. Zero is etcd's default.
	heartbeat time.Duration
}

// Credentials are what members prove themselves with, as PEM. The certificate is for PeerHost.
type Credentials interface {
	CurrentCertKeyContent() (certificate, key []byte)
	CurrentCABundleContent() []byte
}

// PeerHost is the name in the certificate that all members share, whatever their URLs.
const PeerHost = "scalebridge-peer"

// Record is what the host cluster knows of the store.
//
// Copies of a store have one identity, so that alone cannot tell which of them is the truth. Each
// time a store that stood alone (a new one, a single server's, or a restored one) is opened to
// members, it begins a generation, which is named by that time in microseconds. Only the recorded
// generation may serve.
//
// A generation begins with one voter, which is a quorum by itself. Once it has had a second, it is
// shared for good, and a directory that knows of no other voter is an earlier copy.
type Record interface {
	// Read returns no identity if the host relies on no store, or has given it up.
	Read(ctx context.Context) (identity string, generation int64, shared bool, err error)
	// Advance replaces the generation, unless that has changed or the store is not the host's.
	Advance(ctx context.Context, store clientv3.KV, from, to int64) error
	// Share marks a generation as shared, if it is the recorded one.
	Share(ctx context.Context, generation int64) error
}

// ParseMembers reads pairs of the form NAME=URL.
func ParseMembers(pairs []string) (members []Member, _ error) {
	for _, pair := range pairs {
		name, address, found := strings.Cut(pair, "=")
		if !found || len(validation.IsDNS1123Subdomain(name)) > 0 {
			return nil, fmt.Errorf("%q is not NAME=URL, with a name such as scalebridge-0", pair)
		}
		parsed, err := url.Parse(address)
		if err != nil || !isPeerURL(parsed) {
			return nil, fmt.Errorf("the URL of %s must be https://HOST:PORT, not %q", name, address)
		}
		member := Member{Name: name, URL: url.URL{Scheme: parsed.Scheme, Host: strings.ToLower(parsed.Host)}}
		if slices.ContainsFunc(members, func(other Member) bool { return other.Name == name || other.URL == member.URL }) {
			return nil, fmt.Errorf("%q repeats a name or a URL; each member needs its own", pair)
		}
		members = append(members, member)
	}
	if len(members)%2 == 0 {
		return nil, fmt.Errorf("%d members outlast no more failures than one fewer; list an odd number, such as three", len(members))
	}
	return members, nil
}

func isPeerURL(u *url.URL) bool {
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	hasAddress := u.Hostname() != "" && err == nil && port > 0
	hasMore := u.User != nil || strings.TrimPrefix(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != ""
	return u.Scheme == "https" && hasAddress && !hasMore
}

func (c *Cluster) member(name string) (Member, bool) {
	if i := slices.IndexFunc(c.Members, func(m Member) bool { return m.Name == name }); i >= 0 {
		return c.Members[i], true
	}
	return Member{}, false
}
