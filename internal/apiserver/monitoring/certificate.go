package monitoring

import (
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/component-base/metrics"
)

var expiry = describe("scalebridge_serving_certificate_expiration_timestamp_seconds", "When the certificate that this replica serves expires.")

// Certificate reports when the serving certificate expires.
type Certificate struct {
	metrics.BaseStableCollector
	Provider dynamiccertificates.CertKeyContentProvider
}

// DescribeWithStability implements metrics.StableCollector.
func (c *Certificate) DescribeWithStability(out chan<- *metrics.Desc) { out <- expiry }

// CollectWithStability implements metrics.StableCollector.
func (c *Certificate) CollectWithStability(out chan<- metrics.Metric) {
	pem, _ := c.Provider.CurrentCertKeyContent()
	if chain, err := certutil.ParseCertsPEM(pem); err == nil {
		out <- metrics.NewLazyConstMetric(expiry, metrics.GaugeValue, float64(chain[0].NotAfter.Unix()))
	}
}
