package cluster

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
)

const auditLog = "audit.log"

// UnauditedNamespace is where a load generator keeps its ServiceAccount, so
// that its requests are not written to the audit log.
const UnauditedNamespace = "unaudited"

// auditPolicy records the HPA and everyone who is not part of the cluster itself.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- level: Metadata
  users: ["` + HPAUser + `"]
- level: None
  userGroups: ["system:masters", "system:serviceaccounts:kube-system", "system:serviceaccounts:` + UnauditedNamespace + `"]
- level: None
  users: ["system:kube-controller-manager", "system:anonymous"]
- level: Metadata
`

// A Request is one that kube-apiserver answered or, for a watch, began to.
type Request struct {
	User, Verb, URI                               string
	Group, Resource, Subresource, Namespace, Name string
	Code                                          int
}

// IsWrite reports whether the request asked to store something. Reviews of
// tokens and of access are sent as creates, but store nothing.
func (r Request) IsWrite() bool {
	switch r.Verb {
	case "get", "list", "watch":
		return false
	default:
		return r.Group != "authorization.k8s.io" && r.Group != "authentication.k8s.io"
	}
}

func (r Request) String() string { return fmt.Sprintf("%s %s: %d", r.Verb, r.URI, r.Code) }

// An Audit is a position in kube-apiserver's audit log. The log has every user
// but the administrator and the controller manager, of which it has the HPA.
type Audit struct {
	path   string
	offset int64
}

// Audit returns the present end of the audit log.
func (c *Cluster) Audit() Audit {
	a := Audit{path: c.path(auditLog)}
	// There is no file before the first request.
	if info, err := os.Stat(a.path); err == nil {
		a.offset = info.Size()
	}
	return a
}

// Requests returns what a user, such as ServerUser, has asked since then.
func (a Audit) Requests(user string) ([]Request, error) {
	file, err := os.Open(a.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := file.Seek(a.offset, io.SeekStart); err != nil {
		return nil, err
	}
	var requests []Request
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return requests, nil
		} else if err != nil {
			return nil, err
		}
		var event auditv1.Event
		// The first line may be the tail of one that was being written.
		if !bytes.Contains(line, []byte(user)) || json.Unmarshal(line, &event) != nil || event.User.Username != user {
			continue
		}
		if event.Verb != "watch" || event.Stage == auditv1.StageResponseStarted {
			requests = append(requests, requestOf(&event))
		}
	}
}

func requestOf(event *auditv1.Event) Request {
	r := Request{User: event.User.Username, Verb: event.Verb, URI: event.RequestURI}
	if ref := event.ObjectRef; ref != nil {
		r.Group, r.Resource, r.Subresource, r.Namespace, r.Name = ref.APIGroup, ref.Resource, ref.Subresource, ref.Namespace, ref.Name
	}
	if event.ResponseStatus != nil {
		r.Code = int(event.ResponseStatus.Code)
	}
	return r
}
