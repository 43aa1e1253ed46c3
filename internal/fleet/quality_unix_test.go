//go:build unix

package fleet_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/inferbench/inferbench/internal/campaign"
	"github.com/inferbench/inferbench/internal/clitest"
	"github.com/inferbench/inferbench/internal/plan"
	"github.com/inferbench/inferbench/internal/store"
)

// judgedPlan has 40 rows, of which the judge finds 30 rightly answered.
func judgedPlan(t *testing.T) plan.Values {
	t.Setenv("JUDGE_KEY", "the-judges-key")
	var rows string
	for n := range 40 {
		rows += fmt.Sprintf(`{"question":"%d %t","answer":"true"}`+"\n", n, n%4 > 0)
	}
	echo := clitest.Chat(func(prompt string, _ gjson.Result) clitest.Answer { return clitest.Answer{Text: prompt} })
	verdicts := clitest.Chat(func(prompt string, _ gjson.Result) clitest.Answer {
		if strings.Contains(prompt, `false"}`) {
			return clitest.Answer{Text: "INCORRECT"}
		}
		return clitest.Answer{Text: "CORRECT"}
	})
	judge := clitest.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer the-judges-key" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		verdicts.ServeHTTP(w, r)
	}))
	return plan.Values{
		"url": clitest.Serve(t, echo), "requests": 40, "concurrency": 4, "warmup": 0, "save_replies": true,
		"dataset": clitest.File(t, "rows.jsonl", rows), "answer_column": "answer", "grade": "judge",
		"judges": []any{map[string]any{"url": judge, "api_key_env": "JUDGE_KEY"}},
	}
}

func TestRepliesOfShardsAreJudged(t *testing.T) {
	cluster := &mockCluster{mockHost: newMockHost(t)}
	c := cluster.measure(judgedPlan(t))
	if e := c.Quality.Evidence["accuracy"]; e.Count != 30 || e.Total != 40 || e.Rows != 40 {
		t.Errorf("the quality is %+v", c.Quality)
	}
}

func TestARemoteHostJudgesAndSendsItsRepliesBack(t *testing.T) {
	values := judgedPlan(t)
	values["ssh.address"] = "far"
	p, err := plan.Of(values)
	if err != nil {
		t.Fatal(err)
	}
	out := newRunDir(t)
	r, err := runPlan(t, p, "ssh", newMockHost(t), campaign.Options{Out: out, Confirm: yes})
	if err != nil {
		t.Fatal(err)
	}
	c := r.Cells[0]
	if c.Quality.Evidence["accuracy"].Count != 30 || !store.Has(out+"/"+c.Dir, store.RepliesFile) {
		t.Errorf("the quality is %+v, or the replies are missing", c.Quality)
	}
	clitest.WantReplayable(t, out)
}
