package gather

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

func TestAServerWithoutTheAPIIsKnownByItsLease(t *testing.T) {
	const webhooks = `{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: scalebridge},
		webhooks: [{name: guard.scalebridge.dev, clientConfig: {service: {namespace: home}}}]}`
	for name, tc := range map[string]struct {
		holder, forbid, outage string
		age                    time.Duration
	}{
		"renewed":             {holder: "a"},
		"within a clock skew": {holder: "a", age: 25 * time.Second},
		"expired":             {holder: "a", age: 26 * time.Second, outage: "its Lease was last renewed 26s ago"},
		"given up":            {outage: "no replica holds its Lease"},
		"not to be read":      {holder: "a", age: time.Hour, forbid: "leases"},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := newFakeCluster(t, Scope{}, webhooks, "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {namespace: home, name: scalebridge}, "+
				"spec: {leaseDurationSeconds: 15, holderIdentity: '"+tc.holder+"', renewTime: '"+time.Now().UTC().Format("2006-01-02T15:04:05.000000Z")+"'}}")
			c.forbid("get", tc.forbid)
			time.Sleep(tc.age)
			got := c.readWebhooks(t.Context())
			if got.Outage != tc.outage || (got.Err != nil) != (tc.forbid != "") || !slices.Equal(got.Labels, []string{scalebridgev1.GuardLabel}) {
				t.Errorf("%s: got %+v", name, got)
			}
		})
	}
}
