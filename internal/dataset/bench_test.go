package dataset

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const shareGPTRows = 94_000

// BenchmarkShareGPT reads 600 MB, and hashes it too so that machines can be compared.
func BenchmarkShareGPT(b *testing.B) {
	file, err := os.Create(filepath.Join(b.TempDir(), "sharegpt.json"))
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	if err := writeShareGPT(file); err != nil {
		b.Fatal(err)
	}
	var hashing time.Duration
	for b.Loop() {
		rows := 0
		for _, err := range Rows(file.Name()) {
			if err != nil {
				b.Fatal(err)
			}
			rows++
		}
		b.StopTimer()
		start := time.Now()
		size, err := io.Copy(sha256.New(), io.NewSectionReader(file, 0, 1<<40))
		hashing += time.Since(start)
		if err != nil || rows != shareGPTRows {
			b.Fatal(rows, err)
		}
		b.SetBytes(size)
		b.StartTimer()
	}
	b.ReportMetric(float64(b.Elapsed())/float64(hashing), "x-sha256")
}

func writeShareGPT(file io.Writer) error {
	random := rand.New(rand.NewPCG(1, 2))
	common := strings.Fields("the of and to in is that for with example function should between model, data.")
	rare := strings.Fields(`\n\n \n \"quoted\" C:\\path caf\u00e9 naïve 日本語 {x[0]}`)
	out := bufio.NewWriter(file)
	separator := "["
	for row := range shareGPTRows {
		fmt.Fprintf(out, "%s\n  {\n    \"id\": \"chat_%d\",\n    \"conversations\": [", separator, row)
		separator = ""
		for turn := range 2 + random.IntN(11) {
			speaker := [...]string{"human", "gpt"}[turn%2]
			fmt.Fprintf(out, "%s\n      {\n        \"from\": %q,\n        \"value\": \"", separator, speaker)
			for range random.IntN(316) {
				words := common
				if random.IntN(12) == 0 {
					words = rare
				}
				fmt.Fprint(out, words[random.IntN(len(words))], " ")
			}
			fmt.Fprint(out, "\"\n      }")
			separator = ","
		}
		fmt.Fprint(out, "\n    ]\n  }")
	}
	fmt.Fprint(out, "\n]\n")
	return out.Flush()
}
