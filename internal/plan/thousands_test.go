package plan

import (
	"strings"
	"testing"
)

func TestACommaBetweenThousandsIsNotTakenForASweep(t *testing.T) {
	for flag, refused := range map[string]bool{
		"input_tokens 1,024":      true,
		"input_tokens 8,192":      true,
		"input_tokens 512..2,048": true,
		"prefix_tokens 32,768":    true,
		"requests 10,000":         true,
		"input_tokens 64,512":     false,
		"input_tokens 32,128":     false,
		"concurrency 8,192":       false,
		"rate 0.5,0.025":          false,
		"image_hit_rate 1,0.5":    false,
	} {
		key, use, _ := strings.Cut(flag, " ")
		err := New().Set(Lookup(key), use)
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "without a comma") {
			t.Errorf("%s: %v", flag, err)
		}
	}
}
