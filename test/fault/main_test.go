package fault

import (
	"flag"
	"log"
	"testing"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more than one for each core can run. The command line overrides this.
	if err := flag.Set("test.parallel", "4"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
