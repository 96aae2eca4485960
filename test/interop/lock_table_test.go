package interop_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/docent-go/docent/internal/testkit"
	"github.com/docent-go/docent/lease"
	"github.com/docent-go/docent/test/interop/internal/party"
)

// An encounter is what happens to a contender that arrives while another holds.
type encounter string

const (
	arrivalWaits   encounter = "waits"
	arrivalEnters  encounter = "enters"
	arrivalRefused encounter = "is refused" // with lease.ErrIncompatible
	arrivalFails   encounter = "fails"
)

// tableWords gives each word of the table its meaning: what happens to Docent when the
// other holds, and what happens to the other when Docent holds.
var tableWords = map[string][2]encounter{
	"yes":     {arrivalWaits, arrivalWaits},
	"share":   {arrivalEnters, arrivalEnters},
	"refused": {arrivalRefused, arrivalEnters},
	"one way": {arrivalWaits, arrivalEnters},
}

// The table in the manual is the specification: every cell is tried in both directions,
// with and without WithKazoo.
func TestWhoExcludesWhomIsAsDocumented(t *testing.T) {
	t.Parallel()
	hosts := party.Start(t)
	table := documentedTable(t)
	require.Len(t, table, 1+12)
	for _, row := range table[1:] {
		theirs := party.Recipe(row[0])
		t.Run(row[0], func(t *testing.T) {
			docent, other := hosts.Probe(t, party.Mutex), hosts.Probe(t, theirs)
			for column := 1; column < len(row); column++ {
				ours := party.Recipe(table[0][column])
				for _, withKazoo := range []bool{false, true} {
					t.Run(fmt.Sprintf("%s,WithKazoo=%t", ours, withKazoo), func(t *testing.T) {
						ourSpec, theirSpec := party.Spec{Recipe: ours, WithKazoo: withKazoo}, party.Spec{Recipe: theirs}
						want := meaning(t, row[column], theirs, withKazoo)
						assert.Equal(t, want[0], meet(t, other, theirSpec, docent, ourSpec), "Docent arrives")
						assert.Equal(t, want[1], meet(t, docent, ourSpec, other, theirSpec), "the other arrives")
					})
				}
			}
		})
	}
}

// documentedTable returns the heading and the rows of the table, without their markup.
func documentedTable(t *testing.T) (table [][]string) {
	page, err := os.ReadFile("../../docs/interop.md")
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "## Who excludes whom")
	for line := range strings.Lines(strings.NewReplacer("`", "", "*", "").Replace(section)) {
		if strings.HasPrefix(line, "| ") {
			table = append(table, strings.Split(strings.Trim(line, "| \n"), " | "))
		} else if len(table) > 0 && !strings.HasPrefix(line, "|") {
			break
		}
	}
	return table
}

func meaning(t *testing.T, cell string, theirs party.Recipe, withKazoo bool) [2]encounter {
	word, needsOption := strings.CutSuffix(cell, " †")
	if needsOption && !withKazoo {
		word = "refused"
	}
	require.Contains(t, tableWords, word)
	want := tableWords[word]
	if theirs == party.ZKLock && word != "yes" {
		want[1] = arrivalFails // on any sibling whose name it cannot parse
	}
	return want
}

// meet has one contender hold a new path while another arrives. One that waits must get in after the release.
func meet(t *testing.T, first *party.Probe, holds party.Spec, second *party.Probe, arrives party.Spec) encounter {
	ctx, path := testkit.Context(t), testkit.Path()
	holds.Path, arrives.Path = path, path
	holder := first.Open(t, holds)
	require.NoError(t, holder.Acquire(ctx))
	arrival := second.Arrive(t, arrives)
	waited := !arrival.Done()
	require.NoError(t, holder.Release(ctx))

	switch _, err := arrival.Result(); {
	case err == nil:
		require.NoError(t, arrival.Release(ctx))
		if waited {
			return arrivalWaits
		}
		return arrivalEnters
	case errors.Is(err, lease.ErrIncompatible):
		return arrivalRefused
	default:
		t.Log(err)
		return arrivalFails
	}
}
