package api

import (
	"errors"
	"strings"
	"testing"
)

func TestAMalformedReplyIsDescribedAndNotQuoted(t *testing.T) {
	for _, c := range []struct{ protocol, data, want string }{
		{"chat", `{"choices":[{"text":"private"`, "not valid JSON: it is 29 bytes long"},
		{"chat", `<html>private</html>`, "20 bytes of HTML"},
		{"kserve", `{"choices":[{"text":"private"}],"private":1}`, "of JSON, with choices"},
	} {
		err := Lookup(c.protocol).parse(new(Reply), c.data)
		if !errors.Is(err, ErrMalformed) || !strings.Contains(err.Error(), c.want) {
			t.Fatalf("%s: got %v, want %s", c.data, err, c.want)
		}
		if strings.Contains(err.Error(), "private") {
			t.Errorf("the reply is quoted in %q", err)
		}
	}
}
