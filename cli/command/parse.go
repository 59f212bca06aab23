package command

import (
	"errors"
	"fmt"
	"slices"
)

// Parse reads one word as a value of one of the [Types], for a language within a command's words.
func Parse(typeName, word string) (v Value, err error) {
	types := Types()
	t := types[slices.IndexFunc(types, func(t Type) bool { return t.Name == typeName })]
	if v.Text, err = word, t.parse(word, &v); errors.Is(err, errMismatch) {
		return v, fmt.Errorf("%s is not %s", Quote(word), t.Help)
	} else if err != nil {
		return v, fmt.Errorf("%s: %w", Quote(word), err)
	}
	return v, nil
}
