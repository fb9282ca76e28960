package draft

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"scalebridge.dev/scalebridge/internal/kube/pods"
)

var (
	revisionKey = regexp.MustCompile(`(?i)(hash|revision|checksum)([-_.][^/]*)?$`)
	// passingKey matches the labels that differ from pod to pod, or change with an upgrade.
	passingKey = regexp.MustCompile(`(?i)(pod-?name|index|ordinal|version|generation|controller-uid|helm\.sh/chart)$`)
	// identityKey matches the labels by which Kubernetes' conventions say what a pod is.
	identityKey = regexp.MustCompile(`(^|/)(app|name|component|part-of)$`)
	// emptyWords are in the paths of all kinds, and say nothing about pods.
	emptyWords = []string{"spec", "specs", "template", "config", "cluster", "component", "components", "group", "groups", "service", "services",
		"role", "roles", "replica", "replicas", "number", "min", "set", "sets", "instances", "size", "count", "members", "nodes", "pods"}
)

// The marks of the object's name, its UID and the component in a label's value, which can hold none of them.
const nameMark, uidMark, componentMark, lowerComponentMark = "\x01", "\x02", "\x03", "\x04"

var marks = map[string]string{nameMark: "self.metadata.name", uidMark: "self.metadata.uid", componentMark: "component", lowerComponentMark: "component.lowerAscii()"}

func isStable(key string) bool {
	return !revisionKey.MatchString(key) && !passingKey.MatchString(key) && !slices.Contains(pods.DefaultRevisionLabels(), key)
}

// mark replaces text where it stands between separators.
func mark(value, text, with string) string {
	isEdge := func(i int) bool { return i < 0 || i == len(value) || strings.Contains("-_.", value[i:i+1]) }
	for i := 0; text != "" && i+len(text) <= len(value); i++ {
		if end := i + len(text); value[i:end] == text && isEdge(i-1) && isEdge(end) {
			return value[:i] + with + value[end:]
		}
	}
	return value
}

func (w *Workload) markOwner(value string) string {
	return mark(mark(value, string(w.Object.GetUID()), uidMark), w.Object.GetName(), nameMark)
}

// affinity says how much a label's value sounds like a step of a path.
func affinity(s step, value string) int {
	words, valueWords := wordsOf(s.name), wordsOf(value)
	whole, wholeValue := strings.Join(words, ""), strings.Join(valueWords, "")
	telling := func(word string) bool { return !slices.Contains(emptyWords, word) }
	inStep := func(word string) bool { return slices.Contains(words, word) }
	switch {
	case whole == "":
		return 0
	case whole == wholeValue:
		return 40
	case s.chosen && mark(value, s.name, "") != value:
		return 30
	case len(words) > 1 && strings.Contains(wholeValue, whole):
		return 20
	case s.chosen:
		return 0
	case slices.ContainsFunc(valueWords, telling) && !slices.ContainsFunc(valueWords, func(word string) bool { return !inStep(word) }):
		// As fe is of starRocksFeSpec. Of starRocksFeProxySpec, fe-proxy says more.
		return 10 + min(len(valueWords), 9)
	case slices.ContainsFunc(words, func(word string) bool {
		// Two letters are part of too many words.
		return telling(word) && (slices.Contains(valueWords, word) || len(word) > 2 && strings.Contains(wholeValue, strings.TrimSuffix(word, "s")))
	}):
		return 10
	}
	return 0
}

// podsOf narrows the object's pods by each step that a label echoes, and returns the keys of those labels.
func (w *Workload) podsOf(c count) (pods []labels.Set, telling []string) {
	pods = w.Pods
	// narrow takes the label with the best rank, and among equals one that has as many pods as the count.
	narrow := func(rank func(key, value string, pods int) int) {
		sizes := map[[2]string]int{}
		for _, pod := range pods {
			for key, value := range pod {
				sizes[[2]string{key, value}]++
			}
		}
		var best [2]string
		bestRank := 0
		for _, label := range slices.SortedFunc(maps.Keys(sizes), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
			r := 2 * rank(label[0], w.markOwner(label[1]), sizes[label])
			if r > 0 && int64(sizes[label]) == c.value {
				r++
			}
			if r > bestRank && isStable(label[0]) {
				best, bestRank = label, r
			}
		}
		if bestRank > 0 {
			pods, telling = matching(pods, labels.Set{best[0]: best[1]}), append(telling, best[0])
		}
	}
	for _, step := range slices.Backward(c.steps[1:]) {
		narrow(func(_, value string, _ int) int { return affinity(step, value) })
		if step.chosen && len(telling) == 0 && c.last().exists && c.value == 0 {
			return nil, nil
		}
	}
	if len(telling) == 0 && int64(len(pods)) != c.value {
		narrow(func(key, _ string, size int) int { return btoi(identityKey.MatchString(key) && int64(size) == c.value) })
	}
	return pods, telling
}

func matching(pods []labels.Set, set labels.Set) []labels.Set {
	selector := labels.SelectorFromValidatedSet(set)
	return slices.DeleteFunc(slices.Clone(pods), func(pod labels.Set) bool { return !selector.Matches(pod) })
}

// selectorOf takes the labels that name the object or say what its pods are, and then whichever others
// it needs to keep other pods out. The rest may be this object's alone, and a profile is for all of a kind.
func (w *Workload) selectorOf(members []member) string {
	expressions := map[string]string{}
	for key := range members[0].pods[0] {
		if expression := w.valueOf(key, members); expression != "" && isStable(key) {
			expressions[key] = expression
		}
	}
	// A label that is just the name is safer than one that holds it, whose other part may be generated.
	keys := slices.SortedFunc(maps.Keys(expressions), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(expressions[a]), len(expressions[b])), cmp.Compare(a, b))
	})
	owner := slices.IndexFunc(keys, func(key string) bool { return strings.Contains(expressions[key], "self.") })
	var chosen []string
	for i, key := range keys {
		identifies := identityKey.MatchString(key) && w.Object.GetLabels()[key] != members[0].pods[0][key]
		tells := slices.ContainsFunc(members, func(m member) bool { return slices.Contains(m.telling, key) })
		if i == owner || expressions[key] == marks[nameMark] || identifies || tells {
			chosen = append(chosen, key)
		}
	}
	all := slices.Concat(w.Pods, w.Others)
	selected := func(keys []string) (n int) {
		for _, m := range members {
			set := labels.Set{}
			for _, key := range keys {
				set[key] = m.pods[0][key]
			}
			n += len(matching(all, set))
		}
		return n
	}
	for _, key := range keys {
		if more := append(slices.Clip(chosen), key); len(chosen) == 0 || selected(more) < selected(chosen) {
			chosen = more
		}
	}
	if len(chosen) == 0 {
		return ""
	}
	slices.Sort(chosen)
	for i, key := range chosen {
		chosen[i] = fmt.Sprintf("%q: %s", key, expressions[key])
	}
	return "{" + strings.Join(chosen, ", ") + "}"
}

// valueOf returns the CEL for a label's value, or "" unless all the pods of each member agree on one.
func (w *Workload) valueOf(key string, members []member) string {
	var plain, lower, table []string
	for _, m := range members {
		value := m.pods[0][key]
		if len(matching(m.pods, labels.Set{key: value})) < len(m.pods) {
			return ""
		}
		value = w.markOwner(value)
		plain = append(plain, mark(value, m.component, componentMark))
		lower = append(lower, mark(value, strings.ToLower(m.component), lowerComponentMark))
		table = append(table, fmt.Sprintf("%q: %s", m.component, concatenation(value)))
	}
	for _, values := range [][]string{plain, lower} {
		if len(slices.Compact(values)) == 1 {
			return concatenation(values[0])
		}
	}
	return "{" + strings.Join(table, ", ") + "}[component]"
}

var markedPart = regexp.MustCompile(`[\x01-\x04]|[^\x01-\x04]+|^$`)

func concatenation(marked string) string {
	parts := markedPart.FindAllString(marked, -1)
	for i, part := range parts {
		parts[i] = cmp.Or(marks[part], strconv.Quote(part))
	}
	return strings.Join(parts, " + ")
}

// revisionLabelsOf returns nothing for a pod that has one of the default labels.
func revisionLabelsOf(m member) (keys []string) {
	for _, key := range slices.Sorted(maps.Keys(m.pods[0])) {
		if slices.Contains(pods.DefaultRevisionLabels(), key) {
			return nil
		}
		if revisionKey.MatchString(key) {
			keys = append(keys, mark(key, m.component, "$(component)"))
		}
	}
	return keys
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}
