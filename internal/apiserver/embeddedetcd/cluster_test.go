package embeddedetcd

import (
	"strings"
	"testing"
)

func TestAWrongListOfMembersIsExplained(t *testing.T) {
	const two = ",b=https://b:1,c=https://[::1]:2/"
	for list, want := range map[string]string{
		"a=https://a:1" + two:         "",
		"a=https://a:1,b=https://b:1": "odd number",
		"https://a:1" + two:           "NAME=URL",
		"=https://a:1" + two:          "NAME=URL",
		"a=http://a:1" + two:          "https://HOST:PORT",
		"a=https://a" + two:           "https://HOST:PORT",
		"a=https://:1" + two:          "https://HOST:PORT",
		"a=https://a:0" + two:         "https://HOST:PORT",
		"a=https://a:70000" + two:     "https://HOST:PORT",
		"a=https://a:1/path" + two:    "https://HOST:PORT",
		"a=https://me@a:1" + two:      "https://HOST:PORT",
		"a=https://a b:1" + two:       "https://HOST:PORT",
		"b=https://a:1" + two:         "repeats",
		"a=https://B:1/" + two:        "repeats",
	} {
		_, err := ParseMembers(strings.Split(list, ","))
		if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: %v, want %q", list, err, want)
		}
	}
}
