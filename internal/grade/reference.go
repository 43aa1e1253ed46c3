package grade

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// unclearNumber matches what may be one number in another country's spelling, or a spreadsheet's error.
var unclearNumber = regexp.MustCompile(`^(?:-?\d+(?:[.,'\pZ]\d+)+|#DIV/0!)$`)

// References returns a row's answers as a grader takes them, or why it cannot. The choices may be nil.
func References(grader string, answers, choices []string) ([]string, error) {
	var references []string
	for _, answer := range answers {
		answer = strings.TrimSpace(answer)
		var err error
		switch {
		case answer == "":
			continue
		case grader == Choice:
			answer, err = letterOf(answer, choices)
		case grader == Number && lastNumber(answer) == nil:
			err = fmt.Errorf("the answer %.60q has no number", answer)
		case grader == Number && unclearNumber.MatchString(answer) && numberPattern.FindString(answer) != answer:
			err = fmt.Errorf("the answer %.60q is not clearly a number: write it like 1250.5", answer)
		case grader == WER && len(words(answer)) == 0:
			err = fmt.Errorf("the answer %.60q has no word", answer)
		}
		if err != nil {
			return nil, err
		}
		references = append(references, answer)
	}
	if references == nil {
		return nil, errors.New("the answer is blank")
	}
	return references, nil
}

// letterOf reads an answer that is a letter, a number from 0 as in MMLU, or the text of a choice.
func letterOf(answer string, choices []string) (string, error) {
	count := len(choices)
	if count == 0 || count > 26 {
		count = 26
	}
	index, err := strconv.Atoi(strings.TrimSuffix(answer, ".0"))
	if match := onlyLetter.FindStringSubmatch(answer); match != nil {
		index = int(strings.ToUpper(match[1])[0] - 'A')
	} else if err != nil {
		index = slices.IndexFunc(choices, func(choice string) bool { return plain(choice) == plain(answer) })
	}
	if index < 0 || index >= count {
		return "", fmt.Errorf("the answer %.60q is none of the choices: give its letter, its number from 0 or its text",
			answer)
	}
	return string(rune('A' + index)), nil
}
