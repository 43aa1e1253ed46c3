package tokenizer

// A behaviour says what becomes of the matches that cut a piece.
type behaviour int

const (
	isolated behaviour = iota
	removed
	mergedWithPrevious
	mergedWithNext
	contiguous
)

var behaviours = map[string]behaviour{
	"Isolated": isolated, "Removed": removed, "Contiguous": contiguous,
	"MergedWithPrevious": mergedWithPrevious, "MergedWithNext": mergedWithNext,
}

// joins reports whether two neighbouring spans stay in one piece.
func (b behaviour) joins(leftMatches, rightMatches bool) bool {
	switch b {
	case mergedWithPrevious:
		return !leftMatches && rightMatches
	case mergedWithNext:
		return leftMatches && !rightMatches
	case contiguous:
		return leftMatches == rightMatches
	default:
		return false
	}
}

func parseSplit(find pattern, name string, invert bool) ([]stage, error) {
	how, ok := behaviours[name]
	if !ok {
		return nil, unsupported("split behaviour", name)
	}
	return []stage{split(find, how, invert)}, nil
}

func split(find pattern, how behaviour, invert bool) stage {
	return func(next sink) sink {
		s := &splitter{how: how, invert: invert, next: next}
		match := s.match // bound once, not for each piece
		return func(piece string, first bool) {
			s.reset(piece, first)
			find(piece, match)
			if s.end < len(piece) {
				s.span(len(piece), false)
			}
			s.flush()
			s.text = "" // so that a pooled encoder does not keep the text alive
		}
	}
}

// A splitter gathers spans, matched or not, into pieces.
type splitter struct {
	how    behaviour
	invert bool
	next   sink

	text       string
	first      bool
	start, end int  // the piece so far
	matched    bool // whether its last span was a match
}

func (s *splitter) reset(text string, first bool) {
	s.text = text
	s.first = first
	s.start, s.end = 0, 0
}

func (s *splitter) match(start, end int) {
	if s.end < start {
		s.span(start, false)
	}
	s.span(end, true)
}

// span takes the text up to end. It joins the piece so far or starts a new one, as the behaviour says.
func (s *splitter) span(end int, matched bool) {
	if s.invert {
		matched = !matched
	}
	if !s.how.joins(s.matched, matched) {
		s.flush()
	}
	s.end = end
	s.matched = matched
}

func (s *splitter) flush() {
	dropped := s.how == removed && s.matched
	if s.start < s.end && !dropped {
		s.next(s.text[s.start:s.end], s.first && s.start == 0)
	}
	s.start = s.end
}
