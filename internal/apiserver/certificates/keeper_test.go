package certificates

import (
	"bytes"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
)

func TestPeersKeepTheirCAWhenANewcomerMakesAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		config := Config{Secrets: fake.NewClientset().CoreV1().Secrets("system"), SecretName: "peers", Host: host, Validity: time.Hour, Peers: true}
		running, err := NewKeeper(t.Context(), config)
		must(err)
		ca := running.CurrentCABundleContent()

		// A serving certificate's CA would be renewed by now.
		time.Sleep(20 * config.Validity)
		must(config.Secrets.Delete(t.Context(), config.SecretName, metav1.DeleteOptions{}))
		newcomer, err := NewKeeper(t.Context(), config)
		must(err)
		for _, keeper := range []*Keeper{running, newcomer} {
			must(keeper.refresh(t.Context()))
			if keys := decodeKeyring(keeper.data); !bytes.Equal(keeper.CurrentCABundleContent(), ca) || !keys.verifies(keys.trusted(), host, time.Now()) {
				t.Error("a replica has another CA, or no valid certificate")
			}
		}
	})
}
