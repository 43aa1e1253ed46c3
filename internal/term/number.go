package term

import (
	"math"
	"strconv"
)

// Number writes v to three significant digits, or more before the point.
func Number(v float64) string {
	decimals := 0
	if size := math.Abs(v); size > 0 {
		exponent := int(math.Floor(math.Log10(size)))
		decimals = min(max(0, 2-exponent), 6)
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}

// Round keeps that many significant digits of v, and like Number keeps all of those before the point.
func Round(v float64, digits int) float64 {
	text := strconv.FormatFloat(v, 'f', 0, 64)
	if len(text) < digits {
		text = strconv.FormatFloat(v, 'e', digits-1, 64)
	}
	rounded, _ := strconv.ParseFloat(text, 64)
	return rounded
}
