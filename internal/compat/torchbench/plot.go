package torchbench

import (
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"io"
	"math"
	"slices"
	"strconv"

	"golang.org/x/image/font"
	"golang.org/x/image/font/inconsolata"
	"golang.org/x/image/math/fixed"
)

const (
	latencyPlot = "predict_latency.png"
	profilePlot = "api-profile1.png"
	// The page is A4 on its side, at 100 dots an inch.
	pageWidth, pageHeight = 1170, 827
)

var (
	ink  = color.RGBA{40, 40, 40, 255}
	grid = color.RGBA{228, 228, 228, 255}
	blue = color.RGBA{31, 119, 180, 255}
	face = inconsolata.Regular8x16
)

// profiled are the server's times that the profile plot shows.
var profiled = []struct {
	file, title string
	colour      color.RGBA
}{
	{"waiting_time", "Queue Time", color.RGBA{247, 143, 179, 255}},
	{"handler_time", "Handler Time", color.RGBA{255, 165, 0, 255}},
	{"worker_thread", "Worker Thread Time", color.RGBA{0, 128, 0, 255}},
	{"predict", "Prediction Time", color.RGBA{220, 0, 0, 255}},
}

// plotLatency draws a bar for each batch. Where several share a pixel, the highest shows.
func (s *sample) plotLatency(w io.Writer) error {
	values := s.server["predict"]
	page := newPage()
	text := labels{title: "Prediction latency", x: "Requests", y: "Prediction time"}
	p := page.panel(page.Bounds(), text, float64(len(values)), highest(values))
	for i, v := range values {
		topLeft := p.at(float64(i)+0.1, v)
		bottomRight := p.at(float64(i)+0.9, 0)
		right := max(bottomRight.X, topLeft.X+1) // A bar is at least a pixel wide.
		page.fill(image.Rect(topLeft.X, topLeft.Y, right, bottomRight.Y), blue)
	}
	return png.Encode(w, page.RGBA)
}

// plotProfile draws the server's four times: each in a panel of its own, in two rows
// of two, and all together in a third row. A long run is thinned to about 100 points.
func (s *sample) plotProfile(w io.Writer) error {
	step := max(1, len(s.latencies)/100)
	series := make([][]float64, len(profiled))
	for i, metric := range profiled {
		for chunk := range slices.Chunk(s.server[metric.file], step) {
			series[i] = append(series[i], chunk[0])
		}
	}

	page := newPage()
	text := labels{title: "Combined Graph", x: "Percentage of queries", y: "Time (ms)"}
	lastRow := image.Rect(0, pageHeight*2/3, pageWidth, pageHeight)
	combined := page.panel(lastRow, text, 100, highest(slices.Concat(series...)))
	for i, metric := range profiled {
		column, row := i%2, i/2
		corner := image.Pt(column*pageWidth/2, row*pageHeight/3)
		box := image.Rect(0, 0, pageWidth/2, pageHeight/3).Add(corner)
		text.title = metric.title
		own := page.panel(box, text, 100, highest(series[i]))
		own.line(series[i], metric.colour)
		combined.line(series[i], metric.colour)
	}
	return png.Encode(w, page.RGBA)
}

func highest(values []float64) float64 {
	var most float64
	for _, v := range values {
		most = max(most, v)
	}
	return most
}

type page struct{ *image.RGBA }

func newPage() page {
	p := page{image.NewRGBA(image.Rect(0, 0, pageWidth, pageHeight))}
	p.fill(p.Bounds(), color.White)
	return p
}

func (p page) fill(r image.Rectangle, c color.Color) {
	draw.Draw(p.RGBA, r, image.NewUniform(c), image.Point{}, draw.Src)
}

func textWidth(text string) int { return len(text) * face.Advance }

// text draws text centred on a point.
func (p page) text(text string, centre image.Point) {
	d := font.Drawer{
		Dst:  p.RGBA,
		Src:  image.NewUniform(ink),
		Face: face,
		Dot:  fixed.P(centre.X-textWidth(text)/2, centre.Y+4),
	}
	d.DrawString(text)
}

// verticalText draws text that reads upwards. It draws the text level, and copies that with a quarter turn.
func (p page) verticalText(text string, centre image.Point) {
	half := textWidth(text) / 2
	level := page{image.NewRGBA(image.Rect(-half, -10, half, 10))}
	level.fill(level.Bounds(), color.White)
	level.text(text, image.Point{})
	for x := -half; x < half; x++ {
		for y := -10; y < 10; y++ {
			p.Set(centre.X+y, centre.Y-x, level.At(x, y))
		}
	}
}

// A panel is a pair of axes that start at 0.
type panel struct {
	page
	area       image.Rectangle // the pixels between the axes
	maxX, maxY float64
}

// labels are a panel's title and the names of its axes.
type labels struct{ title, x, y string }

// panel draws an empty chart in box, with axes that reach at least maxX and maxY.
func (p page) panel(box image.Rectangle, text labels, maxX, maxY float64) panel {
	if maxY < 1e-3 {
		maxY = 1
	}
	yStep := tickStep(maxY)
	area := image.Rect(box.Min.X+90, box.Min.Y+36, box.Max.X-30, box.Max.Y-52)
	axes := panel{page: p, area: area, maxX: max(1, maxX), maxY: yStep * math.Ceil(maxY/yStep)}
	axes.drawTicks(yStep)

	yAxis := image.Rect(area.Min.X-1, area.Min.Y, area.Min.X, area.Max.Y+1)
	xAxis := image.Rect(area.Min.X, area.Max.Y, area.Max.X, area.Max.Y+1)
	p.fill(yAxis, ink)
	p.fill(xAxis, ink)

	middle := area.Min.Add(area.Max).Div(2)
	p.text(text.title, image.Pt(middle.X, area.Min.Y-16))
	p.text(text.x, image.Pt(middle.X, area.Max.Y+36))
	p.verticalText(text.y, image.Pt(box.Min.X+20, middle.Y))
	return axes
}

// drawTicks draws the numbers along both axes, and a grid line at each number of the y axis.
func (p panel) drawTicks(yStep float64) {
	format := func(v float64) string { return strconv.FormatFloat(v, 'f', -1, 32) }
	for y := 0.0; y < p.maxY+yStep/2; y += yStep {
		at := p.at(0, y)
		p.fill(image.Rect(p.area.Min.X, at.Y, p.area.Max.X, at.Y+1), grid)
		label := format(y)
		p.text(label, at.Sub(image.Pt(8+textWidth(label)/2, 0)))
	}
	xStep := max(1, tickStep(p.maxX))
	for x := 0.0; x <= p.maxX; x += xStep {
		p.text(format(x), p.at(x, 0).Add(image.Pt(0, 14)))
	}
}

// tickStep is the round number that divides a span into at most six parts.
func tickStep(span float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(span/6)))
	for _, times := range []float64{1, 2, 5} {
		if span <= 6*times*unit {
			return times * unit
		}
	}
	return 10 * unit
}

// at returns the pixel of a point on the axes.
func (p panel) at(x, y float64) image.Point {
	across := int(x / p.maxX * float64(p.area.Dx()))
	up := int(max(0, y) / p.maxY * float64(p.area.Dy()))
	return image.Pt(p.area.Min.X+across, p.area.Max.Y-up)
}

// line draws a line through the values, spread over the panel's width.
func (p panel) line(values []float64, c color.Color) {
	segments := float64(max(1, len(values)-1))
	point := func(i int) image.Point { return p.at(p.maxX*float64(i)/segments, values[i]) }
	for i := range values {
		from := point(max(0, i-1))
		delta := point(i).Sub(from)
		steps := max(1, delta.X, delta.Y, -delta.Y)
		for n := range steps + 1 {
			dot := from.Add(delta.Mul(n).Div(steps))
			p.fill(image.Rect(dot.X-1, dot.Y-1, dot.X+1, dot.Y+1), c)
		}
	}
}
