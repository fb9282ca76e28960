// Package settings lets the server tell clients the flags that decide what becomes of a write.
// Without them, a client that explains a count could only guess.
package settings

import (
	"encoding/json"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	scalebridgev1 "scalebridge.dev/scalebridge/pkg/apis/scalebridge/v1"
)

// Header is the header by which a client asks for the settings, and in which the server answers.
const Header = "Scalebridge-Settings"

// Settings are the values of the server's flags of the same names.
type Settings struct {
	AutoscalerUsers []string                       `json:"autoscalerUsers"`
	RolloutGuard    scalebridgev1.RolloutGuardMode `json:"rolloutGuard"`
	GuardWindow     metav1.Duration                `json:"guardWindow"`
}

// Encode returns the value of the server's header.
func Encode(autoscalerUsers []string, mode scalebridgev1.RolloutGuardMode, window time.Duration) string {
	encoded, _ := json.Marshal(Settings{autoscalerUsers, mode, metav1.Duration{Duration: window}}) // Strings always encode.
	return string(encoded)
}

// From returns the settings in a response, or nil if it has none.
func From(header http.Header) *Settings {
	var settings Settings
	if json.Unmarshal([]byte(header.Get(Header)), &settings) != nil {
		return nil
	}
	return &settings
}
