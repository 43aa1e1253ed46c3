package record_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/inferbench/inferbench/internal/record"
)

// wantEncodingJSON fills a field for each bit of set, since the commas depend on which are left out.
// It does so by reflection, so that a new field cannot be forgotten.
func wantEncodingJSON(t *testing.T, set uint64, n int64, text string) {
	var r record.Record
	fields := reflect.ValueOf(&r).Elem()
	for i := range fields.NumField() {
		if set>>i&1 == 0 {
			continue
		}
		switch field := fields.Field(i).Addr().Interface().(type) {
		case *bool:
			*field = true
		case *string:
			*field = text[min(i%4, len(text)):]
		case **int:
			*field = new(int(n))
		case **record.Drafts:
			*field = &record.Drafts{Accepted: 1, Proposed: 2, Steps: int(n)}
		case **record.Audio:
			m := record.Micros(n)
			*field = &record.Audio{Length: m, Hit: n > 0, Unsalted: n < 0, First: m, Underrun: m, Underruns: int(n)}
		case *[]record.Micros:
			*field = []record.Micros{record.Micros(n), 0, 1}[:n&3]
		case **record.Reply, **record.Grade: // They are not part of the line.
		default:
			fields.Field(i).SetInt(n + int64(i))
		}
	}
	want, err := json.Marshal(r)
	got := r.AppendJSON([]byte("\n"))
	if err != nil || string(got) != "\n"+string(want) {
		t.Fatalf("got  %s\nwant %s (%v)", r.AppendJSON(nil), want, err)
	}
}

func TestAppendJSONIsEncodingJSON(t *testing.T) {
	for i := range reflect.TypeFor[record.Record]().NumField() + 1 {
		for _, n := range []int64{-1, 0, 3} {
			wantEncodingJSON(t, 1<<i-1, n, "abc \"<b>\"\n\xff")
		}
	}
}

func FuzzAppendJSON(f *testing.F) {
	f.Add(^uint64(0), int64(-1), "a \"<b>\"\n\xff\u2028")
	f.Fuzz(wantEncodingJSON)
}
