package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"k8s.io/cli-runtime/pkg/printers"
	"k8s.io/component-base/term"

	"scalebridge.dev/scalebridge/internal/cli/diagnose"
)

var (
	statusMarks   = map[diagnose.Status]string{diagnose.OK: "✓", diagnose.Warning: "!", diagnose.Broken: "✗", diagnose.Unknown: "?"}
	statusColours = map[diagnose.Status]colour{diagnose.OK: green, diagnose.Warning: yellow, diagnose.Broken: red, diagnose.Unknown: yellow}
)

// indent is the width of a tree's branch, mark and name.
const indent = 17

func printTrees(out io.Writer, reports []diagnose.Report) error {
	columns, _, _ := term.TerminalSize(out) // A pipe has none, and there a line stays whole for grep.
	paint, width := painterFor(out), columns-indent
	var text strings.Builder
	for i, report := range reports {
		if i > 0 {
			text.WriteString("\n")
		}
		fmt.Fprintf(&text, "%s in %s: %s\n", titleOf(&report), report.Namespace, paint(statusColours[report.Status], headline(&report)))
		firstBroken := slices.IndexFunc(report.Links, func(link diagnose.Link) bool { return link.Status == diagnose.Broken })
		for n, link := range report.Links {
			branch, stem := "├─", "│ "
			if n == len(report.Links)-1 {
				branch, stem = "└─", "  "
			}
			prefix := fmt.Sprintf("%s %s %-10s", branch, paint(statusColours[link.Status], statusMarks[link.Status]), link.Name)
			for _, line := range linesOf(link, n == firstBroken, paint, width) {
				fmt.Fprintf(&text, "%s  %s\n", prefix, line)
				prefix = fmt.Sprintf("%s %12s", stem, "")
			}
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}

func titleOf(report *diagnose.Report) string {
	return strings.ToLower(cmp.Or(report.Kind, "hpa")) + "/" + report.Name
}

func nounFor(reports []diagnose.Report) string {
	if slices.ContainsFunc(reports, func(report diagnose.Report) bool { return report.Kind != "" }) {
		return "object"
	}
	return "HPA"
}

func headline(report *diagnose.Report) string {
	switch report.Status {
	case diagnose.Broken:
		return "not scaling, " + diagnose.Plural(len(report.Findings()), "finding")
	case diagnose.Warning:
		return diagnose.Plural(len(report.Findings()), "finding")
	case diagnose.Unknown:
		return "could not be checked to the end"
	default:
		return "healthy"
	}
}

func linesOf(link diagnose.Link, firstBroken bool, paint painter, width int) []string {
	var lines []string
	for _, fact := range link.Facts {
		lines = append(lines, wrap(printable(fact), width)...)
	}
	for i, finding := range link.Findings {
		title := finding.Code
		if firstBroken && i == 0 {
			title += " ← first broken link"
		}
		lines = slices.Concat(lines, []string{paint(statusColours[link.Status], title)},
			wrap(printable(finding.Cause), width), wrap("fix: "+printable(finding.Remedy), width))
		// A command stays on one line, so that it can be pasted.
		for _, command := range finding.Commands {
			lines = append(lines, "  "+paint(bold, printable(command)))
		}
	}
	return lines
}

func printTable(out io.Writer, reports []diagnose.Report) error {
	paint, table := painterFor(out), printers.GetNewTabWriter(out)
	// Escape codes count as width, so they stay in the last column.
	fmt.Fprintln(table, "NAMESPACE\tNAME\tTARGET\tREPLICAS\tSTATUS\tFINDINGS")
	troubled := 0
	for _, report := range reports {
		replicas, detail := "?", "<none>"
		if report.Replicas != nil {
			replicas = strconv.Itoa(int(*report.Replicas))
		}
		if findings := report.Findings(); len(findings) > 0 {
			troubled++
			detail = paint(statusColours[report.Status], findings[0].Code) + ": " + printable(findings[0].Cause)
			for _, other := range findings[1:] {
				detail += "; also " + other.Code
			}
		} else if i := slices.IndexFunc(report.Links, func(link diagnose.Link) bool { return link.Status == diagnose.Unknown }); i >= 0 {
			detail = printable(strings.Join(report.Links[i].Facts, "; "))
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", report.Namespace, strings.TrimPrefix(titleOf(&report), "hpa/"), printable(report.Target), replicas, report.Status, detail)
	}
	if troubled > 0 {
		noun, name := nounFor(reports), "NAME"
		if noun == "HPA" {
			name = "hpa/NAME"
		}
		fmt.Fprintf(table, "\nFindings on %d of %s. For the remedy: kubectl scalebridge explain %s -n NAMESPACE\n", troubled, diagnose.Plural(len(reports), noun), name)
	}
	return table.Flush()
}
