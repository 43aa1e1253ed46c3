package metric

import "strings"

// classMark parts a class from a name. It is no dot, because a percentile may hold one.
const classMark = "/"

// InClass names a limit or a figure of one class of a mix, as in "chat/ttft_p99".
func InClass(class, name string) string { return class + classMark + name }

// CutClass undoes InClass. The class is empty for a name that has none.
func CutClass(qualified string) (class, name string) {
	if class, name, found := strings.Cut(qualified, classMark); found {
		return class, name
	}
	return "", qualified
}
