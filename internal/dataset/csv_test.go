package dataset

import "testing"

func TestTables(t *testing.T) {
	check(t, rowsOf, []fileCase{
		{"a.csv", "\ufeff a , b\r\n\r\n1,\"x,\r\n\"\"y\"\"\"\r\n,\r\n2,\r\n",
			`3{"a":"1","b":"x,\n\"y\""}|6{"a":"2","b":""}`},
		{"a.csv", "a;b\n1;x, y, z\n", `2{"a":"1","b":"x, y, z"}`},
		{"a.csv", "a\tb\n1\tx;y\n", `2{"a":"1","b":"x;y"}`},
		{"a.TSV", "a\tb\n1\tx,y\n", `2{"a":"1","b":"x,y"}`},
		{"a.csv", ",a,b,,\n0,1,2,,\n", `2{"a":"1","b":"2"}`},
		{"a.csv", "a,b\n1,2\na,b\n3,4\n", `2{"a":"1","b":"2"}|4{"a":"3","b":"4"}`},
		{"a.csv", "a,b\n", ""},
		{"a.csv", "", ""},
	})
}

func TestTitles(t *testing.T) {
	check(t, rowsOf, []fileCase{
		{"a.csv", "My \"best\" prompts\na,b\n1,2\n", `3{"a":"1","b":"2"}`},
		{"a.csv", "Prompts\n\na,b\n1,2\n", `4{"a":"1","b":"2"}`},
		{"a.csv", "Prompts,\na,b\n1,2\n", `3{"a":"1","b":"2"}`},
		{"a.csv", "Prompts, 2024\n;\na;b\n1;2\n", `4{"a":"1","b":"2"}`},
		{"a.csv", "sep=;\na;b\n1;2\n", `3{"a":"1","b":"2"}`},
		{"a.csv", "My prompts\n\nprompt\nhi\n", `4{"prompt":"hi"}`},
	})
}

func TestOneColumn(t *testing.T) {
	check(t, rowsOf, []fileCase{
		{"a.csv", "prompt\nHello, you\nWell, then\n", `2{"prompt":"Hello, you"}|3{"prompt":"Well, then"}`},
		{"a.csv", "prompt\n\"a, b\"\nc; d\ne; f\n", `2{"prompt":"a, b"}|3{"prompt":"c; d"}|4{"prompt":"e; f"}`},
		{"a.csv", "prompt,\n\"a, b\",\nc,\n", `2{"prompt":"a, b"}|3{"prompt":"c"}`},
		{"a.csv", "# Exported today\nprompt\nhi\n", `3{"prompt":"hi"}`},
		{"a.tsv", "prompt\nred,green\nblue,pink\n", `2{"prompt":"red,green"}|3{"prompt":"blue,pink"}`},
		{"a.csv", "prompt\nred,green\nblue,pink\n", "a.csv:2: cannot tell whether this is a header…"},
		{"a.csv", "user prompt\nHello, you\nWell, then\n", "a.csv:2: cannot tell whether this is a header…"},
		{"a.csv", "What is it?\nTell me.\n", `a.csv:1: "What is it?" does not look like a header…`},
	})
}

func TestBrokenTables(t *testing.T) {
	check(t, rowsOf, []fileCase{
		{"a.csv", "id,prompt\nq,red,green\nr,blue,pink\n", "a.csv:2: the row has 3 fields and the header 2…"},
		{"a.csv", "a,b\n1\n", "a.csv:2: the row has only 1 of the header's 2 fields"},
		{"a.csv", "Key,,Value\na,b,c\n1,2,3\n", "a.csv:2: field 2 has a value but no name…"},
		{"a.csv", "a,a\n1,2\n", `a.csv:1: two columns are named "a"`},
		{"a.csv", "a,b\n1,\"open\n2,x\n", `a.csv:2: extraneous or missing " in quoted-field…`},
		{"a.csv", "The title\n\na,b\n1,\"x\n\xe9\"\n", "a.csv:5: the text is not valid UTF-8…"},
		{"a.csv", "a,b\r1,2\r", "a.csv:1: lines end in a bare carriage return…"},
	})
}
