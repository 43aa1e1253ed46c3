package dataset

import (
	"fmt"
	"testing"
)

func traceOf(path string) string {
	return describe(Trace(path), path, func(a Arrival) string { return fmt.Sprint(a.At, a.Input, a.Output, a.Blocks) })
}

const (
	burstGPTHeader = "Timestamp,Request tokens,Response tokens\n"
	azureHeader    = "TIMESTAMP,ContextTokens,GeneratedTokens\n"
)

func TestTraces(t *testing.T) {
	check(t, traceOf, []fileCase{
		{"a.jsonl", `{"timestamp":1715300000001,"input_length":1300,"output_length":5,"hash_ids":[0,1,9007199254740993]}
			{"timestamp":1715300000001,"input_length":2,"output_length":1,"hash_ids":[0.0]}
			{"timestamp":1715300000251.5,"input_length":3,"output_length":1}`,
			"0s 1300 5 [0 1 9007199254740993]|0s 2 1 [0]|250.5ms 3 1 []"},
		{"a.csv", "timestamp,Session ID,Model,REQUEST_TOKENS,response tokens\n" +
			"5,s,GPT-4,10,20\n6,s,GPT-4,0,0\n7.1,,GPT-4, 30 ,40.0\n",
			"0s 10 20 []|2.1s 30 40 []"},
		{"a.csv", azureHeader + "2023-11-16 23:59:59.9799600,1,2\n2023-11-17 00:00:01,3,4\n" +
			"2023-11-17 01:00:02.5+01:00,5,6\n2023-11-17T00:00:03Z,7,8\n",
			"0s 1 2 []|1.02004s 3 4 []|2.52004s 5 6 []|3.02004s 7 8 []"},
	})
}

func TestBrokenTraces(t *testing.T) {
	check(t, traceOf, []fileCase{
		{"a.csv", "a,b\n1,2\n", "a.csv:2: not a known trace: its columns are a, b; " +
			"expected timestamp, input_length, output_length (Mooncake) or …"},
		{"a.csv", burstGPTHeader + "5,1,0\n4,1,1\n", `a.csv:3: Timestamp is "4", but must be no earlier…`},
		{"a.csv", burstGPTHeader + "-1,1,1\n", `a.csv:2: Timestamp is "-1", but must be a number…`},
		{"a.csv", burstGPTHeader + "NaN,1,1\n", `a.csv:2: Timestamp is "NaN"…`},
		{"a.csv", burstGPTHeader + "1e30,1,1\n", `a.csv:2: Timestamp is "1e30"…`},
		{"a.csv", burstGPTHeader + "1,-1,1\n", `a.csv:2: Request tokens is "-1"…`},
		{"a.csv", burstGPTHeader + "1,1.5,1\n", `a.csv:2: Request tokens is "1.5"…`},
		{"a.csv", burstGPTHeader + "1,12.000,1\n", `a.csv:2: Request tokens is "12.000"…`},
		{"a.csv", burstGPTHeader + "1,1,10000001\n", `a.csv:2: Response tokens is "10000001"…`},
		{"a.csv", burstGPTHeader + "1,1,\n", `a.csv:2: Response tokens is ""…`},
		{"a.csv", azureHeader + "01/02/2024 10:00,1,1\n",
			`a.csv:2: TIMESTAMP is "01/02/2024 10:00", but must be a date…`},
		{"a.jsonl", `{"timestamp":0,"input_length":1,"output_length":1,"hash_ids":[1,null]}`,
			"a.jsonl:1: hash_ids is…"},
		{"a.jsonl", `{"timestamp":0,"input_length":1,"output_length":0}` + "\n" + `{"timestamp":0}`,
			"a.jsonl:2: input_length is missing"},
	})
}
